"""Guided enrolment, template growth and the report of expected rates, through the real capture and gallery.

    python benchmarks/guided_enrolment.py [--people N] [--sensors tof,stereo] [--real FOLDER]

FOLDER is the test data's real-faces. Its stills are shown to the capture in the order that the prompts ask for.
"""

import argparse
import tempfile
import time
from collections import Counter
from dataclasses import replace
from datetime import timedelta
from itertools import count, cycle, islice
from pathlib import Path

import numpy as np

from depthgate.decision import search_surprise
from depthgate.enrolment import fused_consistent, quality_of
from depthgate.errors import EnrolmentError
from depthgate.simulation import door
from depthgate.simulation.meshes import Material, Mesh
from depthgate.simulation.scene import dress, facing_camera, view_scene
from depthgate.simulation.sensors import SENSORS
from depthgate.simulation.sites import DEVELOPMENT
from depthgate.tracking import FrameStream
from depthgate.tracking.enrolment_capture import EnrolmentCapture
from depthgate_adapters.formats import read_frame
from depthgate_daemon import Gallery
from depthgate_daemon.gallery import growth
from depthgate_daemon.gallery.enrolment import EnrolmentRequest, enrol, usable_evidence
from depthgate_daemon.gallery.store import Store

SITE, FPS, REACTION_S = DEVELOPMENT["dev-sculpted"], 8, 0.5
REAL_FRAMES = {
    "look": [26],
    "turn": [20, 26, 32, 26],
    "nod": [8, 26, 44, 26],
    "smile": [24, 25],
    "talk": [27, 28, 29],
    "closer": [26],
}


def actor(person, kind, willing, rng):
    """Gives the frame for a prompt that has stood for so long."""
    place, figure = np.array([0, 0, rng.uniform(*door.STANDING_MM[kind])]), dress(person, rng)
    sensor = SENSORS[kind].window(place, 135).steady(rng)

    def frame(step, since_s):
        step = step if willing and since_s > REACTION_S else "look"
        swing = np.sin(2.6 * (since_s - REACTION_S))
        angles = {"turn": (22 * swing, 0, 0), "nod": (0, 13 * swing, 0)}.get(step, (0, 0, 0))
        vertices = person.wearing(step if step in ("smile", "talk") else "neutral", rng)
        shown = replace(figure, head=Mesh(vertices, figure.head.triangles, Material.HEAD))
        pose = facing_camera(place + rng.normal(0, 2, 3), *rng.normal(angles, 1))
        return view_scene([(shown, pose)], sensor, bodies=False).captured(sensor, rng)

    return frame


def guided(gallery, store, name, act, fps):
    """As the daemon's enrolment service does it. Gives the seconds, the scans and the quality."""
    recogniser, stream, capture, began = gallery._recogniser, FrameStream(), EnrolmentCapture(), {}
    for time_s in count(0, 1 / fps):
        frame = act(capture.step.name, time_s - began.setdefault(capture.step.name, time_s))
        recogniser.run(work := replace(stream.plan(time_s, frame), evidence=capture.evidence))
        capture.observe(stream.read(time_s, work, frame), frame)
        if capture.complete:
            request = EnrolmentRequest(name, allow_duplicate=True)
            person, _, quality = enrol(store, recogniser, gallery._current, request, capture.crops, live=True)
            return round(time_s, 1), person.scans, quality.grade, quality.attainable
        if capture.refusal or time_s > 30:
            return capture.refusal or capture.hint
        if capture.evidence is not None:
            quality = quality_of(recogniser.method.matcher, capture.evidence, gallery._current()[0], 0.001)
            capture.good_enough = quality.grade == "good"


def walk_up(number, kind, day, covered=False, length=3):
    frames = door.walk_up(SITE.person(number), kind, covered, FPS, np.random.default_rng([number, day]))
    return [frame for _, frame in islice(frames, 3, 3 + length)]


def simulated(gallery, store, kind, people, captured):
    for number in range(people):
        rng, person = np.random.default_rng(number), SITE.person(number)
        if number < captured:
            outcome = guided(gallery, store, str(number), actor(person, kind, number % 2 == 0, rng), FPS)
            print(f"  {'keeps still' if number % 2 else 'follows the prompts'}: {outcome}")
        else:
            request, frames = EnrolmentRequest(str(number), allow_duplicate=True), door.enrolment(person, kind, rng)
            try:
                enrol(store, gallery._recogniser, gallery._current, request, frames, live=True)
            except EnrolmentError as error:
                print(f"  not enrolled: {error}")
    report(gallery)
    margins(gallery, store, kind)
    enrolled, tally = store.people(), Counter()
    for person, other in zip(enrolled, [*enrolled[1:], enrolled[0]], strict=True):
        frames = walk_up(int(person.name), kind, 1)
        tally["accepted on another day"] += gallery.identify(*frames).person == person.name
        for what, holder, frame in (
            ("grew from another's face", other, frames[-1]),
            ("grew from a covered face", person, walk_up(int(person.name), kind, 2, covered=True)[-1]),
            ("grew from their own", person, frames[-1]),
        ):
            grown = growth.grow(store, gallery._recogniser, gallery._current, store.get(holder.id), frame, "door")
            tally[what] += grown is not None
    print(f"  of {len(enrolled)}: {dict(tally)}")


def margins(gallery, store, kind):
    """For choosing GOOD_MARGIN: who would get in, were their template to attain just so many times what is needed."""
    recogniser, index, reached = gallery._recogniser, gallery._current()[0], []

    def scored(frames):
        return index.score(fused_consistent(recogniser.method.matcher, [*usable_evidence(recogniser, frames).values()]))

    for person in store.people():
        attainable = scored(store.crops(person).values()).attainable
        for day in (3, 4, 5):
            scores = scored(walk_up(int(person.name), kind, day, length=6))
            reached.append((search_surprise(scores, index.places[person.id]) + np.log(len(index))) / attainable)
    shares = {margin: f"{np.mean(margin * np.array(reached) >= 1):.0%}" for margin in (1, 1.5, 2, 2.5, 3)}
    print(f"  of {len(reached)} clear walk-ups on other days, accepted at each margin: {shares}")


def real(gallery, store, folder):
    for person in sorted(folder.glob("person*")):
        files, shown = sorted(person.glob("*.png")), {step: cycle(numbers) for step, numbers in REAL_FRAMES.items()}

        def act(step, _, files=files, shown=shown):
            return read_frame(files[next(shown[step])])

        print(f"  {guided(gallery, store, person.name, act, 4)}")
    report(gallery)


def report(gallery):
    began_s, found = time.process_time(), gallery.report()
    print(f"  report, in {time.process_time() - began_s:.1f} s; {len(found.enrol_again)} should enrol again")
    for name in ("strangers_let_in", "refused", "refused_with_card"):
        print(f"    {name}: {getattr(found, name)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=20)
    parser.add_argument("--captured", type=int, default=4, help="how many of them go through the live capture")
    parser.add_argument("--sensors", default="tof,stereo")
    parser.add_argument("--real", type=Path)
    options = parser.parse_args()
    growth.INTERVAL = timedelta(0)
    for kind in filter(None, [*options.sensors.split(","), options.real]):
        with tempfile.TemporaryDirectory() as folder, Gallery(folder) as gallery, Store(gallery.location) as store:
            if kind is options.real:
                print("real")
                real(gallery, store, kind)
            else:
                print(f"simulated, {kind}")
                simulated(gallery, store, kind, options.people, options.captured)


if __name__ == "__main__":
    main()
