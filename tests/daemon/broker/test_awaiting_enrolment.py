import pytest
import relief
from inline_door import InlineDoor
from relief import frame_of


def make_door(**sensor):
    settings = {"sensors": [{"name": "door", "external": True, **sensor}]}
    return InlineDoor(relief.load(None), settings=settings).enroll("1", [frame_of(1)])


def stand(door, person, seconds):
    return door.show(frame_of(person, shot) for shot in range(round(10 * seconds)))


def test_only_the_unknown_are_spared_and_only_for_the_time_asked():
    (door := make_door()).stream.await_enrolment(60)
    stand(stand(door, 7, 40), None, 1)
    assert door.records == []
    stand(stand(door, 1, 1), None, 1)
    door.stream.verify("1")
    stand(stand(door, 7, 3), None, 20)
    assert stand(door, 7, 3).end() == ["1", "unknown", "unknown"]


@pytest.mark.parametrize(("person", "card_required"), [(7, False), (1, True)])
def test_whoever_stays_after_a_capture_is_not_refused_until_they_have_left(person, card_required):
    door = make_door(card_required=card_required)
    stand(door, person, 0.1)
    session = door.stream.lend()
    stand(door, person, 1)
    session.released.set()
    assert stand(door, person, 20).records == []
    stand(stand(door, None, 1), person, 3)
    assert [decision["person"] for decision in door.decisions] == [None]


def test_whoever_outstays_the_wait_is_refused_once():
    (door := make_door()).stream.await_enrolment(10)
    assert stand(door, 7, 10).records == []
    assert [decision["outcome"] for decision in stand(door, 7, 20).decisions] == ["unknown"]
