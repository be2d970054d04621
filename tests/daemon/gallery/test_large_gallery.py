"""What only a large gallery meets, with the limits turned down or the templates copied in."""

import random
import sqlite3
from contextlib import closing
from dataclasses import astuple

import pytest
import relief
from relief import frame_of
from rig import Rig, wait_for

from depthgate.default.matching.likelihood import LikelihoodMatcher
from depthgate.recogniser import Recogniser
from depthgate.simulation.dataset import Plan, simulate
from depthgate.simulation.heads import load_heads
from depthgate_daemon.gallery import reader
from depthgate_daemon.gallery.store import Store
from depthgate_daemon.gallery.sync import GallerySync


class Means(list):
    """An index that takes outlines."""

    def append(self, template):
        super().append(template["mean"])

    def extend(self, outlines):
        super().extend(outlines["mean"])

    def outline(self, place):
        return {"mean": self[place]}

    def withdraw(self, place):
        self[place] = self[-1]
        del self[-1]


@pytest.mark.parametrize("whole", [0, 3, 1000])
def test_a_follower_keeps_up_with_any_run_of_changes_across_pages(rig, monkeypatch, whole):
    monkeypatch.setattr(reader, "PAGE", 2)
    monkeypatch.setattr(relief.Stages, "searched", ("mean",), raising=False)
    monkeypatch.setattr(relief.Stages, "sampled", whole, raising=False)
    monkeypatch.setattr(relief.Stages, "index", lambda _, templates: Means(each["mean"] for each in templates))
    chance, file, enrolled, saved = random.Random(whole), rig.folder / "gallery.db", {0}, []
    rig.enroll(0)
    with rig.gallery() as follower, rig.gallery() as writer:
        for step in range(60):
            if step % 17 == 16:
                content, enrolled = chance.choice(saved)
                file.write_bytes(content)
                writer.close()
                follower.close()
            elif (person := chance.randrange(10)) in enrolled and chance.random() < 0.5:
                writer.remove(str(person) if person else "sim-0000")
                enrolled = enrolled - {person}
            else:
                writer.enroll(str(person) if person else "sim-0000", frame_of(person, step), allow_duplicate=True)
                enrolled = enrolled | {person}
            saved.append((file.read_bytes(), enrolled))
            if chance.random() < 0.3:
                assert {n for n in range(10) if follower.identify(frame_of(n)).person} == enrolled
                held = follower._recogniser.templates
                assert {key for key in held if "count" in held[key]} == set(sorted(held)[:whole])


def test_a_removal_does_not_wait_for_a_long_rebuild(rig):
    rig.enroll(1, 2, 3)
    (model := rig.folder / "model.json").write_text('{"scale": 2}')
    with Store(rig.config.location) as opened:
        changes = GallerySync(opened, Recogniser(relief.load(model))).changes()
        (rebuilt,) = next(each.templates for each in changes if each.templates)
        opened.remove(rebuilt)
        assert next(each for each in changes if each.removed or each.templates).removed == [rebuilt]


def test_outlines_give_the_same_results_whatever_the_history_and_outlive_damage(tmp_path, monkeypatch):
    monkeypatch.setattr(LikelihoodMatcher, "sampled", 8)
    scans = list(simulate(load_heads(), Plan(people=14, probes=1, occluded_share=0)))
    rig = Rig(tmp_path, "default")

    def results(gallery):
        return [(found.person, dict(map(astuple, found.candidates))) for found in map(gallery.identify, probes)]

    probes = [scan.frame for scan in scans[1::2]]
    with rig.gallery() as first:
        for scan in scans[::2]:
            first.enroll(scan.person, scan.frame, allow_duplicate=True)
        first.remove(min(person.id for person in first.people()))
        expected = results(first)
    assert any(person for person, _ in expected)

    def results_after(damage):
        with closing(sqlite3.connect(tmp_path / "gallery.db")) as connection, connection:
            connection.execute(damage)
        with rig.gallery() as gallery:
            return results(gallery)

    for damage in ("SELECT 1", "UPDATE people SET outline = key"):
        assert results_after(damage) == [(person, pytest.approx(scores, abs=0.05)) for person, scores in expected]
    enrolled = [(scan.person, scores) for scan, (_, scores) in zip(scans[1::2], expected, strict=True)]
    rebuilt = results_after("UPDATE templates SET template = x'00'")
    for (name, scores), (_, again) in zip(enrolled, rebuilt, strict=True):
        assert scores.get(name, 0) <= 10 or max(again, key=again.get) == name


def test_a_worker_gets_no_job_until_it_has_every_batch_of_templates(rig):
    (rig.folder / "sitecustomize.py").write_text(
        "import sys\nif 'run' in sys.orig_argv:\n    from depthgate_daemon.broker import pool\n"
        "    pool.TEMPLATE_BATCH_PEOPLE = 1"
    )
    rig.env["PYTHONPATH"] += f":{rig.folder}"
    rig.enroll(*range(20))
    daemon = rig.start("run", "--replay", rig.scans([frame_of(19)]), "--fps", 100, "--loop")
    wait_for(lambda: daemon.metric("results_total"))
    daemon.children("worker")[0].kill()
    wait_for(lambda: daemon.metric("restarts_total", role="worker"))
    before = daemon.metric("results_total")
    wait_for(lambda: daemon.metric("results_total") > before + 5)
    assert daemon.metric("results_total", outcome="unknown") == 0
