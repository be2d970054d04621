"""The tracker and the door's policy together, under random frames, gaps, swaps, cards, removals and faults."""

from collections import Counter

import relief
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from inline_door import InlineDoor
from relief import RAISE, frame_of

from depthgate_daemon.wire.messages import Captured

ENROLLED, STRANGERS = (1, 2, 3), (7, 8)
ANYONE = st.sampled_from([*ENROLLED, *ENROLLED, *STRANGERS, None])
FUSIONS = {
    "tells people apart": relief.Stages().fuse,
    "is slow to notice a swap": lambda one, other: one | {"mean": 0.95 * one["mean"] + 0.05 * other["mean"]},
}


class DoorMachine(RuleBasedStateMachine):
    @initialize(fps=st.sampled_from([1, 3, 10, 30]), card_required=st.booleans(), fusion=st.sampled_from([*FUSIONS]))
    def start(self, fps, card_required, fusion):
        sensors = [{"name": "door", "external": True, "card_required": card_required}]
        self.door, self.card_required = InlineDoor(relief.load(None), fps, {"sensors": sensors}), card_required
        self.door.recogniser.method.matcher.fuse = FUSIONS[fusion]
        for person in ENROLLED:
            self.door.enroll(str(person), [frame_of(person, 9999)])
        self.seen, self.cards, self.checked = [], {}, 0
        """`seen` has, for each frame, whose it was if it was matched."""

    def frame(self, person, left=26, fault=None, meanwhile=lambda: None):
        task = self.door.send(frame_of(person, len(self.seen), left, fault))
        meanwhile()
        self.nothing_opens_but_a_frame()
        self.door.answer(task)
        self.seen.append(str(person) if "matching" in task.state.result.timings_ms else None)
        for decision in self.door.decisions[self.checked :]:
            if decision["outcome"] == "match":
                assert self.seen[-2:] == [decision["person"]] * 2
                assert decision["seen_s"] == round(task.time_s, 3)
                assert decision["person"] in self.door.people and not self.door.people[decision["person"]].barred
                assert decision["claimed"] == (None if decision["request"] is None else decision["person"])
                assert decision["request"] or not self.card_required
        self.checked = len(self.door.decisions)

    @invariant()
    def nothing_opens_but_a_frame(self):
        assert not any(decision["person"] for decision in self.door.decisions[self.checked :])

    @rule(person=ANYONE, frames=st.sampled_from([1, 1, 2, 3, 8, 25]), left=st.sampled_from([26, 26, 2, 50]))
    def show(self, person, frames, left):
        for _ in range(frames):
            self.frame(person, left)

    @rule(person=st.sampled_from(ENROLLED), between=st.sampled_from([None, *STRANGERS, "fault"]))
    def flicker(self, person, between):
        for _ in range(2):
            self.frame(person)
            self.frame(person, fault=RAISE) if between == "fault" else self.frame(between)

    @rule(seconds=st.sampled_from([0.2, 1, 5, 20, -30]))
    def gap(self, seconds):
        self.door.time_s += seconds
        self.door.stream.tick()

    @rule(holder=st.sampled_from(ENROLLED))
    def card(self, holder):
        self.cards[self.door.stream.verify(str(holder))] = str(holder)

    @rule(holder=st.sampled_from(ENROLLED), person=ANYONE)
    def card_while_a_frame_is_with_a_worker(self, holder, person):
        self.frame(person, meanwhile=lambda: self.card(holder))

    @rule()
    def unknown_card(self):
        self.door.stream.unknown_card()

    @rule(person=st.sampled_from(ENROLLED), how=st.sampled_from(["removed", "not yet at the workers", "expired"]))
    def revoke(self, person, how):
        if how != "expired":
            self.door.people.pop(str(person), None)
            self.door.recogniser.update({}, [str(person)] if how == "removed" else [])
        elif str(person) in self.door.people:
            self.door.amend(str(person), expires="2020-01-02T00:00:00+00:00")

    @rule(person=st.sampled_from(ENROLLED))
    def enroll_again(self, person):
        self.door.enroll(str(person), [frame_of(person, 9999)])

    @rule(fault=st.sampled_from(["unreadable frame", "method raises", "unplugged", "ended"]))
    def fault(self, fault):
        if fault == "method raises":
            self.frame(1, fault=RAISE)
        elif fault == "unreadable frame":
            self.door.stream.accept(Captured(error="unreadable"), {})
        else:
            self.door.stream.close(broken=fault == "unplugged")
        self.seen.append(None)

    def teardown(self):
        """Each card has had one decision, and whatever happened, the next enrolled person gets in within 12 s."""
        if not hasattr(self, "door"):
            return
        self.door.end()
        answered = [(decision["request"], decision["claimed"]) for decision in self.door.decisions]
        assert Counter(pair for pair in answered if pair != (None, None)) == Counter(self.cards.items())
        self.door.enroll("4", [frame_of(4, 9999)])
        if self.card_required:
            self.card(4)
        for _ in range(12 * self.door.fps):
            self.frame(4)
            if self.door.decisions and self.door.decisions[-1]["person"] == "4":
                return
        raise AssertionError("the door stayed shut")


TestDoor = DoorMachine.TestCase
TestDoor.settings = settings(max_examples=120, stateful_step_count=40, deadline=None, derandomize=True, database=None)
