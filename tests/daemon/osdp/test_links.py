"""Against libosdp's own panel and reader."""

import socket
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from types import SimpleNamespace

import osdp
import pytest
from hosts import free_port
from osdp import commands
from osdp_peers import GREEN, KEY, OTHER_KEY, RED, Panel, Reader, Wire, flash
from relief import frame_of
from rig import wait_for

from depthgate.results import Outcome, Result
from depthgate.tracking import Decision
from depthgate_daemon.config.osdp import OsdpConfig
from depthgate_daemon.gallery.people import Person
from depthgate_daemon.metrics import Metrics
from depthgate_daemon.osdp import panel, readers
from depthgate_daemon.osdp.bridge import Bridge
from depthgate_daemon.osdp.keys import read_key
from depthgate_daemon.records import decision_record
from door import Door

ANN = "0" + "00001100" + "0000110110000000" + "1"
"""Facility 12 and card 3456, between their parity bits."""
BOB = "0" + "00001100" + "0000000000000001" + "0"
LONG_S = 600


@pytest.fixture
def stack():
    with ExitStack() as made:
        yield made


class Site:
    """The daemon's OSDP bridge alone."""

    def __init__(self, stack, folder):
        self._stack, self.key_file = stack, folder / "key"
        self.key_file.write_text(KEY.hex())
        self.wire = stack.enter_context(closing(Wire(folder / "tty")))
        self.people = {key: Person(key, key, "", 1, 1, card) for key, card in (("ann", "3456"), ("bob", "12-1"))}
        self.settled, self.swipes = [], []

    def start(self, kind, *links, card_format=26):
        usual = {"sensor": "door", "device": self.wire.path, "key_file": self.key_file}
        config = OsdpConfig(
            card_format=card_format, facility_code=12, **{kind: [usual | each for each in links or [{}]]}
        )
        control = SimpleNamespace(verify=lambda sensor, person: self.swipes.append(person.id))
        self.bridge = Bridge(self._stack, config, self.people, control, Metrics(), self.settled.append)

    def troubles(self):
        return "".join(output["trouble"] or "" for output in self.bridge.outputs())

    def wait_until_up(self):
        wait_for(lambda: not self.troubles())

    def offer(self, person, valid_s=LONG_S, sensor="door"):
        decision = Decision(Result(Outcome.MATCH, "recognised", person), 0, 0, 2)
        self.bridge.offer(
            decision_record(decision, sensor, valid_s=valid_s, replayed=False, repeat=False, request=None)
        )

    def match(self, *arguments, **options):
        """Gives what became of it."""
        before = len(self.settled)
        self.offer(*arguments, **options)
        return wait_for(lambda: self.settled[before:])[0]["outcome"]


@pytest.fixture
def site(stack, tmp_path, monkeypatch):
    monkeypatch.setattr(panel, "ANSWER_S", LONG_S)
    return Site(stack, tmp_path)


def test_a_door_between_a_reader_and_a_panel(rig, stack):
    with rig.gallery() as gallery:
        for person, credential in ((1, "003456"), (2, "12-1")):
            gallery.enroll(f"sim-000{person}", frame_of(person), credential=credential)
    (rig.folder / "key").write_text(KEY.hex())
    wires = [stack.enter_context(closing(Wire(rig.folder / name))) for name in ("to-panel", "to-reader")]
    door = Door(
        rig,
        f"""approach = {{unknown_after_s = 0.5, expires_after_s = {LONG_S}, cool_down_s = 3600}}
        osdp.card_format = 26
        osdp.facility_code = 12
        osdp.panels = [{{sensor = "door", device = "to-panel", key_file = "key"}}]
        osdp.readers = [{{sensor = "door", device = "to-reader", key_file = "key"}}]""",
    )
    far, reader = Panel(stack, wires[0]), Reader(stack, wires[1])
    wait_for(lambda: door.daemon.metric("osdp_link_up") == 2 and door.daemon.metric("sensor_up"))

    granted = door.visit(1)
    wait_for(lambda: reader.colours == [GREEN])
    assert door.visit(1)["repeat"] and door.visit(7)["outcome"] == "unknown"
    with door.client("viewer") as client:

        def swipe(bits):
            reader.swipe(bits)
            wait_for(lambda: client.get("/api/status").json()["sensors"][0]["mode"] == "verifying")

        swipe(BOB)
        assert door.visit(1)["outcome"] == "unknown"  # with another's card
        reader.swipe(BOB[:-1] + "1")  # its parity is wrong
        wait_for(lambda: reader.colours == [GREEN, RED, RED])
        assert far.cards == [(0, ANN)] and door.daemon.metric("unknown_cards_total") == 1
        far.answers = [flash(RED)]
        swipe(BOB)
        denied = door.visit(2)
        logged = wait_for(lambda: (found := client.get("/api/events?type=panel&after=0").json())[1:] and found)
    assert far.cards == [(0, ANN), (0, BOB)] and bytes.fromhex("0606c040") not in wires[0].heard
    assert [(entry["outcome"], entry["person"], entry["decision"]) for entry in logged] == [
        ("granted", "sim-0001", granted["id"]),
        ("denied", "sim-0002", denied["id"]),
    ]


def test_a_replay_sends_nothing(rig, stack):
    with rig.gallery() as gallery:
        gallery.enroll("sim-0001", frame_of(1), credential="12-3456")
    rig.scans(frame_of(1 if shot < 5 else None, shot) for shot in range(15))
    wire = stack.enter_context(closing(Wire(rig.folder / "tty")))
    rig.configure(
        """sensors = [{name = "door", replay = "scans", fps = 10, loop = true}]
        approach.cool_down_s = 0
        osdp = {card_format = 26, panels = [{sensor = "door", device = "tty", secure = false}]}"""
    )
    daemon = rig.start("run", "--json")
    daemon.logged("ready")
    far = Panel(stack, wire, key=None)
    wait_for(lambda: daemon.metric("osdp_link_up"))
    before = daemon.metric("decisions_total", outcome="match")
    wait_for(lambda: daemon.metric("decisions_total", outcome="match") >= before + 2)
    assert not far.cards and not daemon.metric("osdp_cards_total")


@pytest.mark.parametrize(
    ("bits", "sent"), [(34, f"0{12:016b}{3456:016b}1"), (37, f"0{12:016b}{3456:019b}1")], ids=["34", "37"]
)
def test_two_sensors_share_a_bus(site, stack, bits, sent):
    site.start("panels", {}, {"sensor": "side", "address": 5}, card_format=bits)
    far = Panel(stack, site.wire, addresses=(0, 5))
    assert site.match("ann", sensor="side") == site.match("ann") == "granted"
    assert far.cards == [(5, sent), (0, sent)]


def test_the_panels_lights_are_its_answer(site, stack, monkeypatch):
    site.start("panels")
    far = Panel(stack, site.wire)
    locked = commands.LED(permanent=commands.PermanentLEDParams(on_color=RED, on_count=1))
    far.answers = [locked, commands.Buzzer(on_count=1, rep_count=1), flash(GREEN)]
    assert site.match("ann") == "granted"
    far.answers = [flash(RED)]
    assert site.match("ann") == "denied"
    far.answers = []
    monkeypatch.setattr(panel, "ANSWER_S", 0.2)
    assert site.match("ann") == "unanswered" and len(far.cards) == 3


@pytest.mark.parametrize(("key", "enforce"), [(OTHER_KEY, True), (OTHER_KEY, False), (None, False)])
def test_a_panel_with_a_wrong_key_or_none_gets_nothing(site, stack, key, enforce):
    site.start("panels")
    far = Panel(stack, site.wire, key, enforce=enforce)
    wait_for(lambda: "no secure channel" in site.troubles())
    assert site.match("ann", 1) == "not_sent" and not far.cards and read_key(site.key_file) == KEY


def test_a_cut_loses_what_expires_or_is_barred_meanwhile_and_the_link_recovers(site, stack):
    site.start("panels")
    far = Panel(stack, site.wire)
    site.wait_until_up()
    assert site.match("ann", 0) == "not_sent"
    site.wire.cut = True
    time.sleep(0.2)  # for the last poll to be answered
    assert site.match("ann", 0.4) == "not_sent"
    site.offer("ann")
    site.people["ann"] = replace(site.people["ann"], suspended=True)
    wait_for(lambda: "suspended" in site.settled[-1]["reason"])
    site.wire.cut = False
    assert site.match("bob") == "granted"
    site.wire.unplug()
    wait_for(lambda: "cannot open" in site.troubles())
    site.wire.plug()
    assert site.match("bob") == "granted" and far.cards == [(0, BOB)] * 2


@pytest.mark.parametrize("withdrawn", [False, True])
def test_a_card_that_the_panel_missed_is_repeated_only_while_it_stands(site, stack, withdrawn):
    site.start("panels", {"secure": False, "key_file": None})
    card, write = bytes.fromhex("0606c040"), site.wire.write
    site.wire.read = lambda most, read=site.wire.read: b"" if card in (got := read(most)) and lossy else got
    lossy, far = True, Panel(stack, site.wire, key=None)
    site.offer("ann")
    wait_for(lambda: card in site.wire.heard)
    if withdrawn:
        del site.people["ann"]
    polls, site.wire.write = [], lambda packet: polls.append(packet) or write(packet)
    wait_for(lambda: polls)
    lossy = False
    wait_for(lambda: polls[2:])
    assert far.cards == ([] if withdrawn else [(0, ANN)])


@pytest.mark.parametrize("way", ["connect", "listen"])
def test_tcp_recovers_from_a_closed_connection(site, stack, way):
    address, wire = ("127.0.0.1", free_port()), Wire()
    server = stack.enter_context(socket.create_server(address)) if way == "connect" else None
    site.start("panels", {"device": None, way: "{}:{}".format(*address)})
    far = None
    for _ in range(2):
        with server.accept()[0] if server else socket.create_connection(address) as connection:
            connection.setblocking(False)
            wire.handle, far = connection.fileno(), far or Panel(stack, wire)
            assert site.match("ann") == "granted"
            wire.handle = -1
        wait_for(site.troubles)
    assert far.cards == [(0, ANN)] * 2


def test_in_install_mode_the_panel_sets_the_key_before_any_card_goes(site, stack):
    site.key_file.unlink()
    site.start("panels", {"install_mode": True})
    with ExitStack() as first:
        plain = Panel(first, site.wire, key=None)
        wait_for(lambda: plain.device.is_online(0))
        assert site.match("ann", 0.5) == "not_sent" and not plain.cards
    time.sleep(0.5)
    site.wire.read(1024)  # a reply to the first panel would put the second offline for minutes
    Panel(stack, site.wire, OTHER_KEY, enforce=False)
    assert site.match("ann") == "granted" and read_key(site.key_file) == OTHER_KEY


@pytest.mark.parametrize(("key", "flags"), [(OTHER_KEY, []), (None, []), (None, [osdp.LibFlag.InstallMode])])
def test_a_reader_with_a_wrong_key_or_none_starts_nothing(site, stack, key, flags):
    Reader(stack, site.wire, key, flags).swipe(ANN)
    site.start("readers")
    wait_for(lambda: "no secure channel" in site.troubles())
    time.sleep(1)
    assert site.troubles() and not site.swipes


def test_in_install_mode_a_new_reader_is_given_the_key(site, stack):
    reader = Reader(stack, site.wire, None, [osdp.LibFlag.InstallMode])
    site.start("readers", {"install_mode": True})
    site.wait_until_up()
    reader.swipe(ANN)
    wait_for(lambda: site.swipes == ["ann"])


def test_a_reader_that_was_given_up_for_lost_is_found_again(site, stack, monkeypatch):
    monkeypatch.setattr(readers, "RETRY_S", 2)
    reader = Reader(stack, site.wire)
    site.start("readers")
    site.wait_until_up()
    site.wire.cut = True
    wait_for(lambda: "does not answer" in site.troubles())
    site.wire.cut = False
    site.wait_until_up()
    reader.swipe(BOB)
    wait_for(lambda: site.swipes == ["bob"])
