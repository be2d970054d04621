"""Whose face is under a name. A relief face that is `blended` towards another stands for a look-alike."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import relief
from relief import frame_of
from rig import Rig

from depthgate.errors import EnrolmentError
from depthgate.frame import Frame
from depthgate_daemon.gallery import history
from depthgate_daemon.gallery.store import Store


def blended(person, surprise, shot=0):
    """A face whose surprise against that person is about this."""
    depth = frame_of(person, shot).depth.astype(np.float32)
    signs = np.random.default_rng(shot).choice([-1, 1], (relief.TILE, relief.TILE))
    depth[26:38, 26:38] += signs * np.sqrt(((40 - surprise) / 4) ** 2 - 4 / 3)
    return Frame(depth, relief.CAMERA)


@pytest.fixture
def trusting_fusion(monkeypatch):
    """As with real matchers, two people's scans often fail to contradict each other."""

    def fuse(_, earlier, later):
        total = earlier["count"] + later["count"]
        return {"mean": (earlier["mean"] * earlier["count"] + later["mean"] * later["count"]) / total, "count": total}

    monkeypatch.setattr(relief.Stages, "fuse", fuse)


def reasons(rig):
    with Store(rig.config.location) as store:
        return [entry["reason"] for entry in history.read_all(store, history.Query())]


def test_added_scans_must_be_verified_and_a_stray_one_is_left_out(rig, trusting_fusion, caplog):
    with rig.gallery() as gallery:
        first = gallery.enroll("sim-0001", frame_of(1, 99))
        for other in (frame_of(2), blended(1, 6)):
            with pytest.raises(EnrolmentError, match="could not be verified") as refusal:
                gallery.enroll("sim-0001", other, credential="4711", allow_duplicate=True)
            assert "--replace" not in str(refusal.value) and gallery.people() == [first]
        own = [frame_of(1, shot) for shot in range(6)]
        assert gallery.enroll("sim-0001", *own[:2], frame_of(2), *own[2:]).scans == 7
        assert "left out as too unlike the stored person: scan 3" in caplog.text
        assert gallery.identify(frame_of(2)).person is None
        assert gallery.enroll("sim-0001", blended(1, 6), same_person=True).scans == 8
    assert reasons(rig) == ["enrolled", "scans added", "scans added, on the operator's word"]


def test_a_face_that_the_door_would_miss_is_still_held_up_under_a_second_name(rig):
    rig.enroll(1)
    with rig.gallery() as gallery:
        alike = blended(1, 6.1)
        assert gallery.identify(alike).person is None
        with pytest.raises(EnrolmentError, match="already enrolled as sim-0001"):
            gallery.enroll("alias", alike)
        gallery.enroll("twin", alike, allow_duplicate=True)
        assert gallery.enroll("twin", Frame(alike.depth + 0.1, relief.CAMERA)).scans == 2


def test_two_enrolments_of_one_face_at_once_store_one(rig, monkeypatch):
    def save_together(*arguments):
        both_checked.wait(60)
        return save(*arguments)

    def enroll(shot):
        with rig.gallery() as gallery:
            return gallery.enroll(f"name-{shot}", frame_of(1, shot))

    rig.enroll(2)
    both_checked, save = threading.Barrier(2), Store.save
    monkeypatch.setattr(Store, "save", save_together)
    with ThreadPoolExecutor(2) as threads:
        errors = [job.exception() for job in [threads.submit(enroll, shot) for shot in range(2)]]
    assert errors.count(None) == 1 and "already enrolled as name-" in str(errors)
    assert len(rig.gallery().people()) == 2


def test_another_face_in_place_of_the_first_gets_neither_card_nor_consent(rig):
    with rig.gallery() as gallery:
        gallery.enroll("sim", frame_of(1), frame_of(1, 1), credential="4711", consent="form 7", expires="2999-01-01")
        same = gallery.enroll("sim", frame_of(1, 2), replace=True)
        assert (same.scans, same.credential, same.consent) == (1, "4711", "form 7")
        vouched = gallery.enroll("sim", blended(1, 6), replace=True, same_person=True)
        assert (vouched.credential, vouched.consent) == ("4711", "form 7")
    command = rig.run("enroll", "sim", rig.scans([frame_of(2)]), "--replace")
    assert command.status == 0 and "card and consent were not carried over" in command.err
    (other,) = rig.gallery().people()
    assert other.credential != "4711" and (other.consent, other.consent_at, other.expires) == (None, None, same.expires)
    assert reasons(rig)[-1].endswith("not verified as theirs; changed: credential, consent")


def test_an_audit_finds_aliases_and_mixed_templates_and_nothing_else(rig, trusting_fusion):
    with rig.gallery() as gallery:
        for person in range(1, 5):
            gallery.enroll(f"sim-{person}", *(frame_of(person, shot) for shot in range(3)))
        assert list(gallery.audit()) == []
        gallery.enroll("alias", blended(1, 12), allow_duplicate=True)
        gallery.enroll("sim-2", frame_of(7), frame_of(7, 1), same_person=True)
        found = [
            (each.finding, each.person.name, each.other and each.other.name, each.scans) for each in gallery.audit()
        ]
    assert found == [("duplicate", "alias", "sim-1", ()), ("mixed", "sim-2", None, (4, 5))]
    command = rig.run("gallery", "audit", "--json")  # whose method sees the contradiction for itself
    assert command.status == 1 and [record["finding"] for record in command.records] == ["duplicate", "mixed"]


def test_whoever_cannot_be_rebuilt_is_shown_until_they_can(rig):
    rig.enroll(1, 2)
    rig.configure('model = "model.json"')
    for settings, reason in (({"blind_to": 2}, "method relief can use none of the stored scans"), ({"scale": 2}, None)):
        (rig.folder / "model.json").write_text(json.dumps(settings))
        with rig.gallery() as gallery:
            assert list(gallery.unusable().values()) == [reason] * bool(reason)
        assert rig.run("gallery", "show", "sim-0002", "--json").records[0]["unusable"] == reason


def test_the_real_person_5_is_not_added_to_person_3(tmp_path, test_data):
    faces = test_data / "real-faces"
    with Rig(tmp_path, "default").gallery() as gallery:
        gallery.enroll("third", faces / "person3/26.png")
        with pytest.raises(EnrolmentError, match="could not be verified"):
            gallery.enroll("third", *(faces / f"person5/{number}.png" for number in (26, 24, 27, 20, 32)))
        assert gallery.identify(faces / "person5/26.png").person is None


def test_a_model_that_sees_through_a_mixed_template_rebuilds_it_for_the_first_person(rig, trusting_fusion):
    with rig.gallery() as gallery:
        gallery.enroll("sim", frame_of(1), frame_of(2), frame_of(2, 1))
    assert rig.run("gallery", "rebuild").status == 0
    assert [rig.gallery().identify(frame_of(person)).person for person in (1, 2)] == ["sim", None]
