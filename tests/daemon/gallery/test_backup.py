import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from relief import frame_of

from depthgate_daemon import Gallery
from depthgate_daemon.errors import GalleryError
from depthgate_daemon.gallery import archive, master
from depthgate_daemon.gallery.backup import back_up, restore
from depthgate_daemon.gallery.keys import read_master_keys, write_master_keys

PASSPHRASE = "déjà vu at the gate"


@pytest.fixture
def cheap_passphrases(monkeypatch):
    monkeypatch.setattr(archive, "SCRYPT_COST", 16)


def recognised(config, *people):
    with Gallery(config=config) as gallery:
        return [gallery.identify(frame_of(person)).person for person in people]


def test_a_backup_restores_on_a_clean_install_with_only_its_passphrase(rig):
    rig.enroll(1, 2)
    rig.env["DEPTHGATE_PASSPHRASE"] = PASSPHRASE
    assert rig.run("gallery", "backup", "saved", "--json").records[0]["people"] == 2
    saved = rig.folder / "saved"
    secret = read_master_keys(rig.config.location.key_file)[0].secret
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    assert not any(plain in saved.read_bytes() for plain in (secret, secret.hex().encode(), b"sim-0001", b"people"))
    for file in rig.folder.glob("gallery.db*"):
        file.unlink()
    del rig.env["DEPTHGATE_PASSPHRASE"]
    (rig.folder / "phrase.txt").write_text("\ufeffde\u0301ja\u0300 vu at the gate\r\n")
    rig.configure('key_file = "elsewhere/master.key"')
    command = rig.run("gallery", "restore", saved, "--passphrase-file", "phrase.txt")
    assert command.status == 0 and "2 added from the backup" in command.out and "knows nothing after" in command.err
    assert recognised(rig.config, 1, 2, 3) == ["sim-0001", "sim-0002", None]
    assert not (rig.folder / "gallery.db.key").exists()


def test_a_restore_changes_nothing_unless_it_is_whole_and_meant(rig, cheap_passphrases):
    location, saved, spoiled = rig.config.location, rig.folder / "saved", rig.folder / "spoiled"
    with pytest.raises(GalleryError, match="there is no gallery"):
        back_up(location, saved, PASSPHRASE)
    rig.enroll(1)
    back_up(location, saved, PASSPHRASE)
    for file, passphrase, cause in ((location.key_file, PASSPHRASE, "not a backup"), (saved, "short", "at least 8")):
        with pytest.raises(GalleryError, match=cause):
            back_up(location, file, passphrase)
    with rig.gallery() as gallery:
        gallery.remove("sim-0001")
        gallery.enroll("sim-0002", frame_of(2))
        with pytest.raises(GalleryError, match="--replace"):
            restore(location, saved, PASSPHRASE)
        with pytest.raises(GalleryError, match="another passphrase"):
            restore(location, saved, PASSPHRASE + "!", replace=True)
        whole = saved.read_bytes()
        flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in range(0, len(whole), 199)]
        for content in (*flipped, b"", whole[:40], whole[:-1], whole[:-33]):  # the last lacks just its closing part
            spoiled.write_bytes(content)
            with pytest.raises(GalleryError, match="backup"):
                restore(location, spoiled, PASSPHRASE, replace=True)
        assert [gallery.identify(frame_of(n)).person for n in (1, 2)] == [None, "sim-0002"]


def test_a_backup_and_a_writer_waiting_for_it_keep_no_reader_out(rig, monkeypatch):
    def slowly(_file, _passphrase, values):
        next(values)
        writer = sqlite3.connect(rig.config.location.database, timeout=0)
        with closing(writer), pytest.raises(sqlite3.OperationalError, match="locked"):
            writer.execute("UPDATE gallery_state SET id = id")  # before it has a commit to wait with
        assert recognised(rig.config, 1) == ["sim-0001"]

    rig.enroll(1)
    monkeypatch.setattr("depthgate_daemon.gallery.backup.write_archive", slowly)
    assert back_up(rig.config.location, rig.folder / "saved", PASSPHRASE) == 1


def test_after_a_rotation_only_the_new_key_opens_the_gallery_and_backups_stay_good(rig, cheap_passphrases):
    rig.enroll(1)
    location = rig.config.location
    back_up(location, rig.folder / "saved", PASSPHRASE)
    write_master_keys(rig.folder / "old.key", read_master_keys(location.key_file), replace=False)
    with rig.gallery() as running:
        assert rig.run("keys", "rotate").status == 0
        assert master.forget_master_keys(location) == 1
        running.enroll("sim-0002", frame_of(2))
    assert recognised(rig.config, 1, 2) == ["sim-0001", "sim-0002"]
    with pytest.raises(GalleryError, match="not the master key"):
        recognised(rig.config.overridden(key_file=rig.folder / "old.key"), 1)
    with pytest.raises(GalleryError, match="add one first"):
        master.switch_master_key(location)
    location.database.unlink()
    restore(location, rig.folder / "saved", PASSPHRASE)
    assert recognised(rig.config, 1, 2) == ["sim-0001", None]


def test_a_rotation_spares_another_gallery_with_the_same_key_file(rig):
    rig.configure('key_file = "master.key"')
    other = rig.config.overridden(gallery=str(rig.folder / "other.db"))
    with Gallery(config=other) as gallery:
        gallery.enroll("sim-0002", frame_of(2))
    rig.enroll(1)
    master.add_master_key(rig.config.location)
    assert recognised(rig.config, 1) == ["sim-0001"]  # as after a crash between the steps
    master.switch_master_key(rig.config.location)
    assert recognised(rig.config, 1) + recognised(other, 2) == ["sim-0001", "sim-0002"]


def test_rotations_during_enrolments_lose_nobody(rig):
    rig.enroll(0)
    with ThreadPoolExecutor(1) as pool:
        enrolling = pool.submit(rig.enroll, *range(1, 20))
        for _ in range(12):
            for step in (master.add_master_key, master.switch_master_key, master.forget_master_keys):
                step(rig.config.location)
        enrolling.result()
    assert recognised(rig.config, *range(20)) == [f"sim-{n:04d}" for n in range(20)]
