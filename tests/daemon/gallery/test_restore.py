"""What a restore keeps, and what a backup refuses to overwrite."""

import sqlite3
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from relief import frame_of
from rig import Rig

from depthgate_daemon.errors import Conflict, GalleryError, NotFound
from depthgate_daemon.gallery import archive, history, master
from depthgate_daemon.gallery.backup import back_up, restore
from depthgate_daemon.gallery.merge import Fate
from depthgate_daemon.gallery.people import Details
from depthgate_daemon.gallery.store import Store

PASSPHRASE = "a passphrase"


@pytest.fixture(autouse=True)
def cheap_passphrases(monkeypatch):
    monkeypatch.setattr(archive, "SCRYPT_COST", 16)


def saved(rig, name="saved"):
    back_up(rig.config.location, rig.folder / name, PASSPHRASE)
    return rig.folder / name


def restored(rig, file):
    report = restore(rig.config.location, file, PASSPHRASE, replace=True)
    return report, {fate: sorted(map(str, names.values())) for fate, names in report.fates.items()}


def amend(rig, name, **details):
    with Store(rig.config.location) as store:
        return store.amend(name, Details(**details))


def sql(rig, statement, *values):
    with closing(sqlite3.connect(rig.folder / "gallery.db")) as connection, connection:
        connection.execute(statement, values)


def test_erasures_revocations_and_newer_people_survive_and_are_told(rig):
    rig.enroll(1, 2, 3, 4)
    amend(rig, "sim-0002", credential="4711")
    file = saved(rig)
    with rig.gallery() as gallery:
        erased = gallery.people()[0]
        gallery.remove(erased.id)
        amend(rig, "sim-0002", credential="4712")
        amend(rig, "sim-0003", expires="2020-01-01")
        gallery.enroll("sim-0005", frame_of(5), credential="4711")
        before = gallery.people()
        report, fates = restored(rig, file)
        assert gallery.people() == before and report.unknown_after is None
        assert [bool(gallery.identify(frame_of(n)).person) for n in range(1, 6)] == [False, True, False, True, True]
    assert fates == {
        Fate.STAYS_ERASED: ["None"],
        Fate.CHANGED_SINCE: ["sim-0002", "sim-0003"],
        Fate.NOT_IN_BACKUP: ["sim-0005"],
    }
    with Store(rig.config.location) as store:
        (entry,) = history.read_page(store, history.Query(type="restore"))
    assert (
        "1 not brought back" in entry["reason"] and erased.id.encode() not in (rig.folder / "gallery.db").read_bytes()
    )


def test_on_a_clean_install_it_says_what_it_cannot_know_and_a_newer_backup_brings_the_rest(rig, tmp_path_factory):
    rig.enroll(1, 2)
    older = saved(rig, "older")
    rig.gallery().remove("sim-0001")
    amend(rig, "sim-0002", credential="4711")
    rig.enroll(3)
    newer, clean = saved(rig, "newer"), Rig(tmp_path_factory.mktemp("clean"))
    assert restored(clean, older)[0].unknown_after is not None
    assert restored(clean, newer)[1] == {Fate.ERASED: ["None"], Fate.UPDATED: ["sim-0002"], Fate.ADDED: ["sim-0003"]}
    restored(clean, older)
    assert clean.gallery().people() == rig.gallery().people()


def test_damage_is_repaired_without_undoing_a_revocation(rig):
    rig.enroll(1, 2, 3)
    amend(rig, "sim-0003", credential="4711")
    file = saved(rig)
    first, second, third = rig.gallery().people()
    amend(rig, "sim-0002", credential="4712")
    amend(rig, "sim-0003", credential="4713")
    sql(rig, "UPDATE people SET details = x'00' WHERE id IN (?, ?)", first.id, third.id)
    sql(rig, "UPDATE scans SET crop = x'00' WHERE person_id = ?", second.id)
    sql(rig, "DELETE FROM templates")
    with rig.gallery() as running:
        assert len(running.unusable()) == 3
        assert restored(rig, file)[1] == {Fate.REPAIRED: ["sim-0001", "sim-0002"], Fate.EXPIRED: ["sim-0003"]}
        assert [running.identify(frame_of(n)).person for n in (1, 2, 3)] == ["sim-0001", "sim-0002", None]
        cards = [person.credential for person in running.people()]
    assert cards[:2] == [first.credential, "4712"] and cards[2] != "4711"


@pytest.mark.parametrize("rotated", [False, True])
def test_a_gallery_whose_key_is_lost_is_restored_and_its_erasures_stand(rig, rotated):
    rig.enroll(1, 2)
    file = saved(rig)
    rig.gallery().remove("sim-0001")
    rig.enroll(3)
    for step in (master.add_master_key, master.switch_master_key) * rotated:
        step(rig.config.location)
    rig.config.location.key_file.unlink()
    restored(rig, file)
    names = [rig.gallery().identify(frame_of(n)).person for n in (1, 2, 3)]
    assert names == [None, "sim-0002", None if rotated else "sim-0003"]


def test_another_gallerys_backup_takes_no_name_or_card_from_anyone(rig, tmp_path_factory):
    other = Rig(tmp_path_factory.mktemp("other"))
    other.enroll(1, 2)
    amend(other, "sim-0002", credential="4711")
    with rig.gallery() as gallery:
        gallery.enroll("sim-0001", frame_of(7), credential="4711")
        fates = restored(rig, saved(other))[1]
        assert (fates[Fate.NAME_TAKEN], fates[Fate.CARD_WITHDRAWN]) == (["sim-0001"], ["sim-0002"])
        assert [gallery.verify("sim-0002", frame_of(2)).person, gallery.identify(frame_of(1)).person] == [
            "sim-0002",
            None,
        ]


@pytest.mark.parametrize("loss", ["cut", "deleted", "old copy"])
def test_a_gallery_that_lost_its_people_never_overwrites_their_backup(rig, loss):
    database = rig.folder / "gallery.db"
    rig.enroll(1)
    old_copy = database.read_bytes()
    rig.enroll(2)
    good = (file := saved(rig)).read_bytes()
    database.write_bytes(old_copy if loss == "old copy" else b"")
    if loss == "cut":
        with pytest.raises(GalleryError, match="is an empty file"):
            rig.enroll(3)
    elif loss == "deleted":
        database.unlink()
        Store(rig.config.location).close()  # as a daemon's start does
        with pytest.raises(GalleryError, match="is kept"):
            back_up(rig.config.location, file, "another passphrase")
    with pytest.raises(GalleryError, match=r"is an empty file|is kept"):
        saved(rig)
    assert file.read_bytes() == good
    assert restored(rig, file)[0].people == 2
    rig.gallery().remove("sim-0001")
    assert back_up(rig.config.location, file, PASSPHRASE) == 1


STEPS = st.tuples(
    st.sampled_from(["enrol", "erase", "card", "expire", "back up"]), st.integers(0, 2), st.integers(0, 1)
)


@settings(max_examples=8, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(STEPS, min_size=4, max_size=14))
def test_no_earlier_backup_changes_a_sound_gallery(tmp_path_factory, steps):
    rig = Rig(tmp_path_factory.mktemp("run"))
    rig.enroll(0, 1)
    files = [saved(rig, "first")]
    with rig.gallery() as gallery:
        for step, person, card in steps:
            try:
                if step == "enrol":
                    rig.enroll(person)
                elif step == "erase":
                    gallery.remove(f"sim-000{person}")
                elif step == "back up":
                    files.append(saved(rig, str(len(files))))
                else:
                    amend(
                        rig,
                        f"sim-000{person}",
                        **{"credential": str(card)} if step == "card" else {"expires": "2020-01-01"},
                    )
            except (NotFound, Conflict):
                continue
        before = gallery.people()
        for file in files:
            restored(rig, file)
            assert gallery.people() == before
