"""People before faces: the staff list, namesakes, and what the log says of each change."""

import json
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from relief import frame_of

from depthgate.errors import EnrolmentError, InputError
from depthgate_daemon.errors import Conflict, GalleryError
from depthgate_daemon.gallery import history
from depthgate_daemon.gallery.actor import Actor
from depthgate_daemon.gallery.backup import back_up, restore
from depthgate_daemon.gallery.people import Details, changed_details, new_person
from depthgate_daemon.gallery.staff_csv import read_staff_list, write_staff_list
from depthgate_daemon.gallery.staff_import import import_staff
from depthgate_daemon.gallery.store import Store

LIST = """name,reference,card,starts,expires,suspended
sim-0001,0017,009900,2020-01-01,2040-12-31,no
sim-0002,18,04E512,,,yes
sim-0002,19,4711,2040-01-02,,no
"""


@pytest.fixture
def store(rig):
    with Store(rig.config.location) as opened:
        yield opened


def imported(store, text, **options):
    report = import_staff(store, read_staff_list(text), **options)
    return {row.line: row.reason if row.action == "error" else row.action for row in report.rows}


def test_importing_again_changes_only_what_differs_and_cards_can_be_swapped(store):
    assert imported(store, LIST, dry_run=True) == dict.fromkeys((2, 3, 4), "added") and store.people() == []
    imported(store, LIST)
    assert [store.get(key).standing for key in ("0017", "18", "19")] == ["no_face", "suspended", "not_started"]
    change = store.change()
    assert imported(store, LIST) == imported(store, write_staff_list(store.people())) == {}
    assert store.change() == change
    swapped = LIST.replace("4711", "x").replace("04E512", "4711").replace(",x,", ",04E512,")
    assert imported(store, swapped) == {3: "changed", 4: "changed"}
    assert store.find(credential="4711").reference == "18"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("sim-0001,0017,9900", "leading zeros"),
        ("sim-0001,17,009900", "leading zeros"),
        ("other,20,4.00E+12", "took it for a number"),
        ("other,20,4711", "has the credential"),
        ("other,20,,,01/02/2041", "day or the month"),
        ("other,20,,2041-01-01,2040-01-01", "after the expiry"),
        ("other,20,,,,perhaps", "suspended"),
        ("other, the,20,1,,,no", "more cells"),
        ("sim-0002,,55", "2 people have this name"),
        (",20", "name is blank"),
        ("Total,3", "a total"),
        ("printed by the payroll", "only a name"),
    ],
)
def test_a_bad_row_is_named_and_the_others_apply(store, row, cause):
    imported(store, LIST)
    outcome = imported(store, f"{LIST.splitlines()[0]}\n{row}\nsound,99\n")
    assert cause in outcome[2] and outcome[3] == "added" and len(store.people()) == 4


def test_a_refused_row_keeps_its_card_from_another_and_rows_about_one_person_must_agree(store):
    imported(store, "name,card\na,1\nb,2\nc,3\n")
    assert [text[:6] for text in imported(store, "name,card\na,3\nb,1\n").values()] == ["c has ", "a has "]
    assert all("differ" in text for text in imported(store, "name,card\nd,4\nD,5\n").values())
    assert imported(store, "name,card\nd,4\nd,4\n") == {2: "added"}
    assert [person.credential for person in store.people()] == ["1", "2", "3", "4"]


def test_stray_quotes_and_curled_apostrophes_make_nobody_new(store):
    assert "quote" in imported(store, 'name,card\n"a,1\nb,2\nc",3\n')[4]
    assert [imported(store, f"name\nd{mark}e\n")[2] for mark in "'\u2019"] == ["added", "changed"]


def test_a_blank_cell_lifts_nothing_and_says_so(store):
    imported(store, LIST)
    (row,) = import_staff(store, read_staff_list("name,ref,card,suspended\nsim-0002,18,,\n")).rows
    assert row.action == "unchanged" and "`none`" in row.reason and "`no`" in row.reason
    clearing = "name,ref,card,suspended\nsim-0002,18,none,no\n"
    assert (imported(store, clearing), imported(store, clearing)) == ({2: "changed"}, {})
    assert store.find(credential="04E512") is None and not store.get("18").suspended


def test_a_spreadsheets_own_spelling_gives_the_same_people():
    saved = (
        "Staff, all sites\r\n\r\nSurname;First Name;Employee No.;Badge #;End Date;Status;Floor\r\n;;;;;;\r\n"
        '0001;sim;7;="0099";01/02/2041;Inactive;3\r\n0002;sim;8;\'04E512;31/12/2040 00:00;ACTIVE;3\r\n'
    )
    staff = read_staff_list(saved)
    people = [row.details.applied(new_person(row.name)) for row in staff.rows]
    days = [datetime.fromisoformat(each.expires).astimezone().strftime("%F %H") for each in people]
    assert [(each.name, each.reference, each.credential, each.suspended) for each in people] == [
        ("sim 0001", "7", "0099", True),
        ("sim 0002", "8", "04E512", False),
    ]
    assert (days, staff.unused) == (["2041-02-01 23", "2040-12-31 23"], ["floor"])
    for text, cause in (('name,note\na,"open\nb,c\n', "quote"), ("name,card,badge\n", "both"), ("a,b\n", "header")):
        with pytest.raises(InputError, match=cause):
            read_staff_list(text)


TEXT = st.text("0123456789Ee'=+-@\",;#. aé李", min_size=1, max_size=8).filter(str.strip)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(TEXT, TEXT, TEXT, TEXT)
def test_whatever_is_exported_is_read_back_and_is_never_a_formula(name, credential, consent, reference):
    person = Details(None, credential, consent, "2040-06-01T17:30", reference, "2040-01-02").applied(new_person(name))
    (row,) = read_staff_list((text := write_staff_list([person])).lstrip("\ufeff")).rows
    assert row.problem is None and not changed_details(person, row.details.applied(new_person("other")))
    assert not any(text.splitlines()[1].startswith(f'"{start}') for start in "=+-@")


def test_faces_join_their_people_and_namesakes_stay_apart(rig, store):
    rig.enroll(1)
    assert imported(store, LIST) == {2: "changed", 3: "added", 4: "added"}
    with rig.gallery() as gallery:
        assert gallery.unusable() == {} and list(gallery.audit()) == []
        with pytest.raises(Conflict, match="any of 2"):
            gallery.enroll("sim-0002", frame_of(2))
        with pytest.raises(Conflict, match="is that of sim-0002"):
            gallery.enroll("sim-0003", frame_of(2), reference="18")
        with pytest.raises(EnrolmentError, match="already enrolled as sim-0001"):
            gallery.enroll("sim-0002", frame_of(1, 5), reference="18")
        with pytest.raises(GalleryError, match="not enrolled yet"):
            gallery.verify("18", frame_of(2))
        assert gallery.enroll("sim-0002", frame_of(2), reference="18").credential == "04E512"
        assert gallery.enroll("19", frame_of(4)).credential == "4711"
        assert gallery.identify(frame_of(2, 1)).reason == "the enrolment is suspended"
        assert gallery.enroll("sim-0002", frame_of(3), reference="18", replace=True).suspended
        store.amend("18", Details(suspended=False))
        assert gallery.verify("18", frame_of(3, 1)).person == "sim-0002"
    for details in (Details(reference=""), Details(reference="19")):
        with pytest.raises(Conflict):
            store.amend("18", details)


def test_each_change_tells_who_how_and_what_until_its_person_is_erased(rig, store, tmp_path):
    def changes():
        return [(e["by"], e["via"], e.get("changes")) for e in history.read_all(store, history.Query())]

    person = store.acting(Actor("first", "api")).add("sim-0001", Details(credential="card-A"))
    store.acting(Actor("second", "console")).amend(person.id, Details(credential="card-B", suspended=True))
    with rig.gallery() as gallery:
        gallery.enroll("sim-0001", frame_of(1))
    assert [entry[:2] for entry in changes()] == [("first", "api"), ("second", "console"), store.actor]
    assert [history.in_words(entry[2]) for entry in changes()] == [
        "name: none -> sim-0001; credential: none -> card-A",
        "credential: card-A -> card-B; suspended: no -> yes",
        "scans: 0 -> 1",
    ]
    back_up(store.location, tmp_path / "backup", "a passphrase")
    store.acting(Actor("third", "api")).remove(person.id)
    restore(store.location, tmp_path / "backup", "a passphrase", replace=True)
    assert changes()[3] == ("third", "api", None)
    assert "card-" not in json.dumps(list(history.read_all(store, history.Query())))


def test_the_commands_import_export_and_log(rig):
    (rig.folder / "staff.csv").write_text(LIST + "bad,20,4711\n")
    assert "2 added" in rig.run("gallery", "import", "staff.csv", "--dry-run").err
    assert not rig.config.location.exists()
    (rig.folder / "staff.csv").write_text(LIST + "bad,20,,,soon\n")
    done = rig.run("gallery", "import", "staff.csv")
    assert done.status == 1 and "line 5, bad: expires" in done.err
    assert '"sim-0001","\'0017","\'009900","2020-01-01","2040-12-31","no"' in rig.run("gallery", "export").out
    assert rig.run("gallery", "resume", "18", "--json").records[0]["standing"] == "no_face"
    assert "(suspended: yes -> no); by " in (log := rig.run("gallery", "log").out) and "via command line" in log
