from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from depthgate.errors import InputError
from depthgate_daemon.config import Config, parse
from depthgate_daemon.config.location import locate
from depthgate_daemon.gallery import history, journal, log_query
from depthgate_daemon.gallery.people import Details, new_person
from depthgate_daemon.gallery.search import Directory
from depthgate_daemon.gallery.store import Store

NAMES = ["Ana García", "Émile O\u2019Brien", "Łukasz Strauß", "Zoë Walker", "Ζωή", "李明"]


def test_a_search_ignores_accents_case_and_order_but_keeps_scripts_apart():
    directory = Directory([new_person(name) for name in reversed(NAMES)].copy, lambda _: [])
    searches = ["GARCIA ana", "o'brien", "strauss, lukasz", "walker zoe\u0308", "ζωη", "李"]
    assert [each.person.name for each in directory.present(" ")] == NAMES
    assert [[each.person.name for each in directory.present(text)] for text in searches] == [[name] for name in NAMES]
    assert directory.present("ming") == directory.present("ana walker") == []


@pytest.mark.parametrize(("most_ids", "few"), [(0, 0), (100, 0), (100, 100)])
def test_each_way_of_searching_the_log_follows_changes_and_erasures(tmp_path, monkeypatch, most_ids, few):
    def found(search):
        return [each["type"] for each in history.read_all(store, history.Query(search=search), directory)]

    monkeypatch.setattr(log_query, "MOST_IDS_IN_SQL", most_ids)
    monkeypatch.setattr(log_query, "FEW_ENTRIES", few)
    with closing(Store(locate(tmp_path / "gallery.db"))) as store:
        directory = Directory(store.people, store.former)
        store.add("García", Details(credential="old-card"))
        with store.database.transaction(write=True) as connection:
            journal.append(connection, [{"type": "alert", "source": "Entrée", "time": "2030-01-01T00:00+00:00"}])
        assert found("old-card") == ["addition"] and found("entree") == ["alert"]
        store.amend("García", Details(credential="new-card"))
        assert [found(text) for text in ("old-card", "new-card")] == [["addition"], ["amendment"]]
        assert found("garcia") == ["addition", "amendment"]
        store.remove("García")
        assert found("old-card") == found("garcia") == directory.former() == []


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Australia/Lord_Howe", "Asia/Kathmandu"])
def test_a_time_of_day_is_that_of_the_sites_clock_all_year(tmp_path, zone):
    first = datetime(2030, 1, 1, tzinfo=UTC)
    moments = [first + timedelta(minutes=397 * step) for step in range(1400)]
    moments += [
        datetime(2030, *day, tzinfo=UTC) + timedelta(minutes=10 * n) for day in ((3, 31), (10, 27)) for n in range(18)
    ]
    with closing(Store(replace(locate(tmp_path / "gallery.db"), time_zone=ZoneInfo(zone)))) as store:
        with store.database.transaction(write=True) as connection:
            journal.append(connection, ({"type": "alert", "time": each.isoformat()} for each in moments))
        clocks = {each.isoformat(): f"{each.astimezone(store.zone):%H:%M}" for each in moments}
        for start, end in (("02:00", "02:59"), ("22:15", "03:00"), ("00:00", "23:59")):
            found = history.read_all(store, history.Query(daily_from=start, daily_until=end))
            within = {key for key, at in clocks.items() if (start <= at) + (at <= end) == 1 + (start <= end)}
            assert {each["time"] for each in found} == within != set()
        with pytest.raises(InputError, match="as 17:30"):
            history.read_page(store, history.Query(daily_from="5 pm"))


def test_an_unknown_time_zone_is_named():
    with pytest.raises(InputError, match=r"time_zone: .*Europe/Berlim"):
        parse(Config, {"time_zone": "Europe/Berlim"})
