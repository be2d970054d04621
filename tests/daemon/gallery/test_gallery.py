import json
import resource
import sqlite3
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from relief import frame_of
from sqlalchemy import create_engine

from depthgate.errors import EnrolmentError, InputError
from depthgate_daemon.config.location import locate
from depthgate_daemon.errors import GalleryError
from depthgate_daemon.gallery import schema


def sql(rig, statement):
    with closing(sqlite3.connect(rig.folder / "gallery.db")) as connection, connection:
        return connection.execute(statement).fetchall()


def on_disk(rig):
    return b"".join(path.read_bytes() for path in rig.folder.glob("gallery.db*"))


def use_model(rig, **settings):
    (rig.folder / "model.json").write_text(json.dumps(settings))
    rig.configure('model = "model.json"')


def test_an_enrolment_outlasts_the_process_and_others_are_refused(rig):
    rig.enroll(1, 2)
    with rig.gallery() as gallery:
        assert gallery.identify(frame_of(2)).person == "sim-0002"
        assert gallery.identify(frame_of(3)).outcome == "unknown"
        assert gallery.verify("SIM-0001", frame_of(1)).person == "sim-0001"
        assert gallery.verify("sim-0001", frame_of(2)).person is None
        with pytest.raises(GalleryError, match="nobody named 'sim-0009'"):
            gallery.verify("sim-0009", frame_of(1))


def test_the_migrations_give_the_declared_schema(rig):
    rig.enroll(1)
    with create_engine(f"sqlite:///{rig.folder}/gallery.db").connect() as connection:
        context = MigrationContext.configure(connection)
        assert compare_metadata(context, schema.metadata) == []
        assert context.get_current_revision() == schema.REVISION


def test_a_current_gallery_opens_without_alembic(rig):
    rig.enroll(1)
    code = "import sys, depthgate_daemon as d; assert d.Gallery(config=d.load_config(sys.argv[1])).people()\n"
    subprocess.run(
        [sys.executable, "-c", code + "assert 'alembic' not in sys.modules", rig.config_file], env=rig.env, check=True
    )


def test_nothing_is_stored_in_the_clear_or_open_to_other_users(rig):
    rig.enroll(1)
    for plain in (b"sim-0001", b"depth\x93", b"mean", frame_of(1, 9999).depth[26, 26:38].tobytes()):
        assert plain not in on_disk(rig)
    assert {stat.S_IMODE(path.stat().st_mode) for path in rig.folder.glob("gallery.db*")} == {0o600}


def test_removal_leaves_no_byte_of_the_person_even_while_the_gallery_is_open(rig):
    rig.enroll(*range(30))
    with rig.gallery() as watching, rig.gallery() as gallery:
        person = gallery.enroll("sim-0007", *(frame_of(7, shot) for shot in range(5)))
        assert watching.identify(frame_of(7)).person == "sim-0007"
        columns = {"people": "name_tag, key, details", "scans": "crop", "templates": "template"}
        traces = [person.id.encode()] + [
            value[:24]
            for table, names in columns.items()
            for row in sql(
                rig, f"SELECT {names} FROM {table} WHERE {'person_' * (table != 'people')}id = '{person.id}'"
            )
            for value in row
        ]
        assert len(traces) == 11 and all(trace in on_disk(rig) for trace in traces)
        gallery.remove("sim-0007")
        assert not [trace for trace in traces if trace in on_disk(rig)]
        result = watching.identify(frame_of(7))
        assert result.outcome == "unknown" and "sim-0007" not in str(result)
        assert watching.identify(frame_of(8)).person == "sim-0008"


def test_a_removal_is_noticed_when_an_enrolment_hides_it_in_the_count(rig):
    rig.enroll(1, 2)
    with rig.gallery() as watching, rig.gallery() as gallery:
        watching.identify(frame_of(1))
        gallery.remove("sim-0001")
        rig.enroll(3)
        assert [watching.identify(frame_of(n)).person for n in (1, 2, 3)] == [None, "sim-0002", "sim-0003"]


def test_a_gallery_that_is_restored_deleted_or_made_anew_is_followed(rig):
    def known():
        return [n for n in (1, 2, 3) if watching.identify(frame_of(n)).person == f"sim-000{n}"]

    rig.enroll(1)
    path = rig.folder / "gallery.db"
    backup = path.read_bytes()
    with rig.gallery() as watching:
        watching.remove("sim-0001")
        rig.enroll(2)
        assert known() == [2]
        path.write_bytes(backup)
        rig.enroll(3)
        assert known() == [1, 3]
        path.unlink()
        (rig.folder / "gallery.db.key").unlink()
        assert known() == []
        rig.enroll(2)
        assert known() == [2]


def test_a_missing_or_wrong_key_is_an_error_and_no_new_key_is_made(rig):
    rig.enroll(1)
    key = rig.folder / "gallery.db.key"
    right = key.read_text()
    key.unlink()
    with pytest.raises(GalleryError, match=r"master key .*gallery.db.key is missing"):
        rig.enroll(2)
    assert not key.exists()
    for wrong, message in ((f"depthgate-key-1:{'0' * 64}", "is not the master key of"), ("", "not a depthgate master")):
        key.write_text(wrong)
        with pytest.raises(GalleryError, match=message):
            rig.gallery()
    key.write_text(right)
    assert rig.gallery().identify(frame_of(1)).person == "sim-0001"


def test_files_that_are_not_this_gallery_are_refused_and_left_alone(rig):
    path = rig.folder / "gallery.db"
    path.write_text("a shopping list " * 20)
    with pytest.raises(GalleryError, match="not a database"):
        rig.enroll(1)
    path.unlink()
    sql(rig, "CREATE TABLE accounts (x)")
    with pytest.raises(GalleryError, match="not a depthgate gallery"):
        rig.enroll(1)
    path.unlink()
    rig.enroll(1)
    sql(rig, "UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(GalleryError, match="newer depthgate"):
        rig.gallery()


def test_enrolling_a_name_again_adds_to_it_and_never_overwrites(rig):
    with rig.gallery() as gallery:
        first = gallery.enroll("Sim \u00e9", frame_of(1, 0))
        again = gallery.enroll(" sim  e\u0301 ", frame_of(1, 0), frame_of(1, 1))
        assert (again.id, again.name, again.scans) == (first.id, "Sim \u00e9", 2)
        with pytest.raises(EnrolmentError, match="could not be verified"):
            gallery.enroll("Sim \u00e9", frame_of(2))
        assert gallery.people() == [again]
        assert gallery.enroll("Sim \u00e9", frame_of(2), replace=True).scans == 1
        assert [gallery.identify(frame_of(n)).person for n in (1, 2)] == [None, "Sim \u00e9"]


@pytest.mark.parametrize("name", ["", "  ", "x" * 201, "sim\x1b[2J"])
def test_unusable_names_are_refused(rig, name):
    with pytest.raises(InputError, match="name"):
        rig.gallery().enroll(name, frame_of(1))


def test_a_new_model_rebuilds_templates_and_reports_whom_it_cannot(rig, caplog):
    rig.enroll(1, 2)
    use_model(rig, scale=10, blind_to=2)
    with rig.gallery() as gallery:
        assert gallery.identify(frame_of(1)).person == "sim-0001"
        assert f"person {gallery.people()[1].id}" in caplog.text and "sim-0002" not in caplog.text
        with pytest.raises(GalleryError, match="sim-0002 cannot be recognised"):
            gallery.verify("sim-0002", frame_of(2))
    assert (
        sum("scale" in version for (version,) in sql(rig, "SELECT version FROM templates WHERE failure IS NULL")) == 1
    )
    use_model(rig, scale=3)
    assert rig.gallery().identify(frame_of(2)).person == "sim-0002"


def test_a_template_copied_over_another_does_not_lend_an_identity(rig):
    rig.enroll(1, 2)
    sql(rig, "UPDATE templates SET template = (SELECT template FROM templates LIMIT 1)")
    with rig.gallery() as gallery:
        assert [gallery.identify(frame_of(n)).person for n in (1, 2)] == ["sim-0001", "sim-0002"]


def test_simultaneous_first_enrolments_all_land(rig):
    def enroll(shot):
        with rig.gallery() as gallery:
            gallery.enroll("shared", frame_of(1, shot))
            gallery.enroll(f"own-{shot}", frame_of(10 + shot))

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(enroll, range(4)))
    assert [person.scans for person in rig.gallery().people()] == [1, 1, 1, 1, 4]


def test_every_acknowledged_enrolment_survives_a_kill(rig):
    code = """if True:
        import sys, depthgate_daemon as d, relief
        gallery = d.Gallery(config=d.load_config(sys.argv[1]))
        for n in range(int(sys.argv[2]), 10**6):
            print(gallery.enroll(str(n), relief.frame_of(n)).name, flush=True)
    """
    acknowledged = []
    for turn in range(3):
        command = [sys.executable, "-c", code, rig.config_file, str(1000 * turn)]
        with subprocess.Popen(command, env=rig.env, stdout=subprocess.PIPE, text=True) as process:
            acknowledged.append(process.stdout.readline().strip())
            time.sleep(0.013 * (turn + 1))
            process.kill()
            acknowledged += process.stdout.read().split()
        with rig.gallery() as gallery:
            assert [gallery.identify(frame_of(int(name))).person for name in acknowledged] == acknowledged


def test_a_full_disk_is_reported_and_loses_nothing(rig):
    rig.enroll(1)
    size = (rig.folder / "gallery.db").stat().st_size
    scans = rig.scans(frame_of(1, shot) for shot in range(60))
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size, size))
    command = rig.start("enroll", "sim-0001", scans, preexec_fn=limit).wait()
    assert command.status == 1 and "cannot use the gallery" in command.err and not command.out
    with rig.gallery() as gallery:
        assert [person.scans for person in gallery.people()] == [1]
        assert gallery.identify(frame_of(1)).person == "sim-0001"


def test_locations(tmp_path):
    assert locate(tmp_path) == locate(f"sqlite:///{tmp_path}/gallery.db")
    assert locate(f"{tmp_path}/new/").key_file == tmp_path / "new" / "gallery.db.key"
    assert str(locate("postgresql://user:secret@db.example/gate?password=secret")) == "postgresql://db.example/gate"
