import pytest
import relief
from inline_door import InlineDoor
from relief import frame_of

from depthgate_daemon.broker.access_policy import AccessPolicy
from depthgate_daemon.config import Config
from depthgate_daemon.errors import DaemonError
from depthgate_daemon.records import named
from depthgate_daemon.wire.messages import SensorHello

FPS = 10


@pytest.fixture
def door():
    return InlineDoor(relief.load(None), FPS).enroll("1", [frame_of(1)]).enroll("2", [frame_of(2)])


def stand(door, person, seconds):
    return door.show(frame_of(person, shot) for shot in range(round(seconds * FPS)))


def wait_to_get_in_s(door, person):
    began_s, before = door.time_s, len(door.decisions)
    while not any(decision["person"] == str(person) for decision in door.decisions[before:]):
        assert stand(door, person, 1 / FPS).time_s - began_s < 60
    return door.time_s - began_s


def test_a_stolen_card_swiped_every_second_is_refused_reported_and_paused(door):
    for _ in range(120):
        door.stream.verify("1")
        stand(door, 7, 1)
    judged = [decision for decision in door.decisions if decision["claimed"] and decision["frames"]]
    assert {decision["outcome"] for decision in judged} == {"unknown"} and len(judged) == 9
    assert {"refusals", "card_paused"} <= set(door.alerts) and door.alerts.count("card_paused") == 1
    other = door.stream.verify("2")
    door.stream.verify("1")  # which is paused, and pushes nobody aside
    assert door.decisions[-1]["hint"].startswith("try again in")
    assert wait_to_get_in_s(door, 2) <= 10.3 and door.decisions[-1]["request"] == other


def test_a_card_works_again_after_its_pause_and_a_match_clears_its_failures(door):
    for _ in range(2):
        for _ in range(5):
            door.stream.verify("1")
            stand(door, 7, 2.5)
        stand(door, None, 5).stream.verify("1")
        assert wait_to_get_in_s(door, 1) < 0.3


def test_strangers_retries_are_slowed_yet_each_gets_a_decision_and_nobody_waits_long(door):
    open_frames = 0
    for _ in range(100):
        open_frames += stand(door, 7, 0.5).stream.view.hint != "wait a moment"
        stand(door, None, 0.7)
    assert len(door.decisions) == 100 and door.alerts.count("sensor_slowed") == 1
    assert open_frames < 22
    assert 0.3 < wait_to_get_in_s(door, 1) <= 10.3
    assert wait_to_get_in_s(stand(stand(door, 7, 3), None, 1), 2) < 0.3


def test_someone_who_stays_after_a_refusal_is_slowed_too(door):
    assert len(stand(door, 7, 40).decisions) == 1 and door.alerts == ["sensor_slowed"]


def test_someone_who_leaves_during_a_pause_gets_no_match(door):
    for _ in range(5):
        door.stream.unknown_card()
    assert stand(door, 1, 0.5).end()[-1] == "unsure" and "pause" in door.decisions[0]["reason"]


def test_every_unknown_card_is_counted_in_a_bounded_number_of_alerts(door):
    pauses_s = [door.stream.unknown_card() for _ in range(200)]
    stand(door, None, 2)
    assert not any(pauses_s[:5]) and all(pauses_s[5:])
    reasons = [record["reason"] for record in door.records if record.get("alert") == "unknown_card"]
    assert reasons == ["a card was shown that nobody holds"] * 5 + ["195 cards were shown that nobody holds"]


def test_passers_by_do_not_slow_a_door_that_needs_a_card():
    settings = {"sensors": [{"name": "door", "external": True, "card_required": True}]}
    door = InlineDoor(relief.load(None), FPS, settings).enroll("1", [frame_of(1)])
    for _ in range(10):
        stand(stand(door, 7, 0.5), None, 0.7)
    door.stream.verify("1")
    assert wait_to_get_in_s(door, 1) < 0.3


@pytest.mark.parametrize("card", [False, True])
@pytest.mark.parametrize(
    ("details", "reason"),
    [
        ({"suspended": True}, "is suspended"),
        ({"expires": "2020-01-01T00:00:00+00:00"}, "has expired"),
        ({"starts": "2999-01-01T00:00:00+00:00"}, "has not started"),
    ],
)
def test_someone_barred_is_refused_without_a_hint_and_named_for_the_log_alone(door, details, reason, card):
    door.amend("1", **details)
    if card:
        door.stream.verify("1")
    [decision] = stand(door, 1, 1).decisions
    assert (decision["outcome"], decision["person"], decision["refused"]) == ("unknown", None, "1")
    assert reason in decision["reason"] and decision["hint"] is door.stream.view.hint is None
    leaving = named(decision, door.people)
    assert "refused" not in leaving and leaving["credential"] is leaving["reference"] is None


def test_a_match_has_the_reference_and_is_withdrawn_if_a_suspension_overtakes_it(door):
    door.amend("1", reference="E-17")
    [decision] = stand(door, 1, 1).decisions
    assert decision["refused"] is None and named(decision, door.people)["reference"] == "E-17"
    door.amend("1", suspended=True)
    assert named(decision, door.people)["outcome"] == "unknown"


def test_someone_without_their_card_is_named_and_asked_for_it_and_is_no_attempt():
    settings = {"sensors": [{"name": "door", "external": True, "card_required": True}]}
    door = InlineDoor(relief.load(None), FPS, settings).enroll("1", [frame_of(1)])
    [decision] = stand(door, 1, 1).decisions
    assert (decision["person"], decision["refused"]) == (None, "1")
    assert decision["hint"] == door.stream.view.hint == "show your card" and not door.stream.figures["attempts"]


def test_the_card_of_someone_with_no_face_is_refused_at_once(door):
    door.amend("2", scans=0)
    request = door.stream.verify("2")
    [decision] = door.decisions
    assert (decision["request"], decision["outcome"]) == (request, "unsure") and "no face" in decision["reason"]


def test_the_share_accepted_counts_judged_faces(door):
    for person in (1, 7, 2, 1):
        stand(stand(door, person, 0.5), None, 0.7)
    door.stream.verify("1")
    stand(door, None, 16)
    assert len(door.decisions) == 5 and door.stream.figures["accepted_share"] == 0.75
    labels = {"sensor": "door", "result": "refused"}
    assert door.metrics.registry.get_sample_value("depthgate_attempts_total", labels) == 1


def rules(sensors, **hello):
    return AccessPolicy(Config(sensors=sensors), {}).rules(SensorHello(**{"name": "door", "kind": "camera"} | hello))


def test_the_config_sets_the_rules_of_a_sensor_that_joins():
    front = {"name": "front", "camera": "realsense", "card_required": True, "zone": {"far_mm": 900}}
    side = {"name": "side", "external": True, "zone": {"near_mm": 300, "far_mm": 1500}}
    listed, unlisted = rules([front, side], name="side", zone={"far_mm": 9000}), rules([front, side])
    assert (listed.card_required, listed.zone.near_mm, listed.zone.far_mm) == (False, 300, 1500)
    assert (unlisted.card_required, unlisted.zone.near_mm, unlisted.zone.far_mm) == (True, 300, 900)
    assert not rules([]).card_required and rules([], zone={"far_mm": 700}).zone.far_mm == 700
    with pytest.raises(DaemonError, match="external = true"):
        rules([front, side | {"zone": {"near_mm": 1000}}])


@pytest.mark.parametrize("hello", [{"kind": "paced"}, {"simulated": True}])
def test_only_a_real_camera_reaches_the_outputs_unless_the_config_says_otherwise(hello):
    entry = {"name": "door", "external": True}
    assert rules([]).outputs and rules([entry]).outputs and not rules([entry | {"outputs": False}]).outputs
    assert not rules([], **hello).outputs and not rules([entry], **hello).outputs
    assert (allowed := rules([entry | {"outputs": True}], **hello)).outputs and allowed.replayed
