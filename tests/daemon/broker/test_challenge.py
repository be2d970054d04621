"""The movement challenge at a door, with the real method and simulated people."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest
from challenged import Challenged
from inline_door import InlineDoor

from depthgate import Recogniser, load_method
from depthgate.simulation.door import enrolment
from depthgate.simulation.heads import load_heads
from depthgate.simulation.people import draw_person
from depthgate.tracking.challenge import REST, REST_S, SMILE
from depthgate_daemon.gallery.people import Person


def visitor(reaction, person=0):
    return Challenged(
        *(draw_person(load_heads(), 14, n) for n in (person, 1)), reaction, "tof", np.random.default_rng(2)
    )


@pytest.fixture(scope="module")
def recogniser():
    made = Recogniser(load_method())
    made.enroll("Ann", enrolment(draw_person(load_heads(), 14), "tof", np.random.default_rng(0)))
    for number in range(10, 22):  # from whom it learns how a smile changes a face
        made.enroll(str(number), enrolment(draw_person(load_heads(), 14, number), "tof", np.random.default_rng(number)))
    return made


class ChallengingDoor(InlineDoor):
    def __init__(self, recogniser, seed=0, **rules):
        sensor = {"name": "door", "external": True, "challenge": True} | rules
        super().__init__(recogniser.method, settings={"sensors": [sensor]})
        self.recogniser, self.people["Ann"], self.hints = recogniser, Person("Ann", "Ann", "", 1, 1), []
        self.stream._tracker.random = Random(seed)

    def face(self, frame_at, until=None):
        """Until the next decision, which it gives, or the hint."""
        before = len(self.decisions)
        while len(self.decisions) == before and (until is None or self.hints[-1:] != [until]):
            assert self.time_s < 20
            self.show([frame_at(self.time_s, self.hints[-1:] == [SMILE])])
            self.hints.append(self.stream.view.hint)
        return self.decisions[before] if self.decisions[before:] else None


def test_a_person_is_matched_once_and_only_after_smiling(recogniser):
    door, ann = ChallengingDoor(recogniser), visitor("smiles")
    assert door.face(ann.frame, until=SMILE) is None and REST in door.hints
    decision = door.face(ann.frame)
    assert decision["person"] == "Ann" and decision["seen_s"] == door.time_s and decision["claimed"] is None
    door.show(ann.frame(door.time_s, shot < 8) for shot in range(20))
    assert door.end() == ["Ann"] and not door.stream.view


def test_the_prompt_comes_at_a_random_time(recogniser):
    waits_s = []
    for seed in range(3):
        (door := ChallengingDoor(recogniser, seed)).face(visitor("is still").frame, until=SMILE)
        waits_s.append(door.hints.count(REST) / door.fps)
    assert len(set(waits_s)) == 3 and min(waits_s) >= REST_S[0]


@pytest.mark.parametrize("reaction", ["is still", "is turned", "is covered", "is swapped"])
def test_a_rigid_replica_is_refused_and_named_for_the_log(recogniser, reaction):
    door, replica = ChallengingDoor(recogniser), visitor(reaction)
    decision = door.face(replica.frame)
    assert (decision["outcome"], decision["person"], decision["refused"]) == ("unsure", None, "Ann")
    assert "Ann" not in door.show(replica.frame(door.time_s, False) for _ in range(10)).end()


def test_a_smile_that_was_there_before_the_prompt_is_no_answer(recogniser):
    ann = visitor("smiles")
    assert ChallengingDoor(recogniser).face(lambda time_s, _: ann.frame(time_s, True))["refused"] == "Ann"


def test_a_stranger_cannot_stand_in_for_the_resting_face(recogniser):
    door = ChallengingDoor(recogniser)
    door.face(visitor("is still").frame, until=REST)
    assert door.face(visitor("is still", person=2).frame)["refused"] == "Ann" and SMILE not in door.hints


def test_whoever_leaves_during_it_gets_no_match(recogniser):
    door, ann = ChallengingDoor(recogniser), visitor("smiles")
    door.face(ann.frame, until=SMILE)
    frame = ann.frame(0, False)
    assert "not finished" in door.face(lambda *_: replace(frame, depth=0 * frame.depth))["reason"]


def test_where_a_card_is_required_it_comes_first(recogniser):
    door, ann = ChallengingDoor(recogniser, card_required=True), visitor("smiles")
    assert door.face(ann.frame)["hint"] == "show your card" and REST not in door.hints
    request = door.stream.verify("Ann")
    decision = door.face(ann.frame)
    assert (decision["person"], decision["request"]) == ("Ann", request) and SMILE in door.hints


def test_a_method_that_cannot_see_a_smile_is_refused_at_the_start(rig):
    rig.configure('sensors = [{name = "door", external = true, challenge = true}]')
    daemon = rig.run("run")
    assert daemon.status and "movement challenge" in daemon.err
