from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hosts import postgres_server, shared_gallery_rigs
from relief import frame_of
from rig import wait_for

from depthgate_daemon import Gallery
from depthgate_daemon.errors import GalleryError
from depthgate_daemon.gallery import archive, history, master, schema
from depthgate_daemon.gallery.backup import back_up, restore
from depthgate_daemon.gallery.database import Database
from depthgate_daemon.gallery.store import Store


@pytest.fixture(scope="module")
def server():
    with postgres_server() as running:
        yield running


@pytest.fixture
def rigs(server, tmp_path, private_sockets):
    with shared_gallery_rigs(server, tmp_path) as made:
        yield made


def test_two_daemons_share_a_gallery_and_outlast_its_server(server, rigs):
    here, there = rigs
    scans = there.scans(frame_of(1, n) for n in range(5))
    daemons = [here.start("run"), there.start("run", "--replay", scans, "--fps", 10, "--loop")]

    def more(outcome):
        before = daemons[1].metric("results_total", outcome=outcome)
        wait_for(lambda: daemons[1].metric("results_total", outcome=outcome) > before)

    more("unknown")
    here.enroll(1)
    more("match")
    server.stop()
    try:
        wait_for(lambda: all(daemon.page("/readyz") == (503, "the gallery cannot be read\n") for daemon in daemons))
        more("match")
        with pytest.raises(GalleryError, match="cannot use the gallery") as refusal:
            here.enroll(2)
    finally:
        server.start()
    with here.gallery() as gallery:
        gallery.remove("sim-0001")
    more("unknown")
    wait_for(lambda: all(daemon.page("/readyz")[0] == 200 for daemon in daemons))
    assert "hidden-password" not in str(refusal.value) + daemons[0].err + daemons[1].err


def test_writers_at_two_hosts_take_turns_from_the_first_moment(rigs):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda rig, first: rig.enroll(*range(first, first + 10)), rigs, (0, 5)))
    with rigs[0].gallery() as gallery:
        assert [person.name for person in gallery.people()] == [f"sim-{n:04d}" for n in range(15)]
    database = Database(rigs[0].config.location)
    with database.transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
    database.close()


def test_the_log_is_searched_and_filtered_on_the_server(rigs):
    rigs[0].enroll(1, 2)
    with Store(rigs[1].config.location) as store:
        query = history.Query(search="0002 sim", daily_from="12:00", daily_until="11:59")
        assert [entry["person"] for entry in history.read_page(store, query)] == ["sim-0002"]
        assert history.read_page(store, history.Query(refusals=True)) == history.sensors(store) == []


def test_a_gallery_moves_to_the_server_and_back_across_a_rotation(rig, rigs, monkeypatch):
    monkeypatch.setattr(archive, "SCRYPT_COST", 16)
    rig.enroll(1)
    shared, saved = rigs[0].config.location, rig.folder / "saved"
    back_up(rig.config.location, saved, "a passphrase")
    restore(shared, saved, "a passphrase")
    rigs[1].enroll(2)
    for step in (master.add_master_key, master.switch_master_key, master.forget_master_keys):
        step(shared)
    assert back_up(shared, saved, "a passphrase") == 2
    restore(rig.config.location, saved, "a passphrase", replace=True)
    for each in (rig, *rigs):
        with each.gallery() as gallery:
            assert [gallery.identify(frame_of(n)).person for n in (1, 2)] == ["sim-0001", "sim-0002"]


@pytest.mark.parametrize(
    "url",
    [
        "mysql://gate:a/hidden@127.0.0.1/db",
        "mysql://127.0.0.1/db?password=a@hidden",
        "postgresql://a:hidden@[::1]:x/db",
    ],
)
def test_a_url_that_cannot_be_used_is_named_without_its_password(url):
    with pytest.raises(GalleryError, match="postgresql://") as refusal:
        Gallery(url)
    assert "hidden" not in str(refusal.value)
