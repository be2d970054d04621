import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from depthgate.errors import InputError
from depthgate_daemon.config import Config, parse
from depthgate_daemon.config.osdp import OsdpConfig
from depthgate_daemon.gallery.people import Person
from depthgate_daemon.osdp.cards import Card, CardHolders, encode
from depthgate_daemon.osdp.keys import read_key

# Each format's facility code, number, and the bits under its even and its odd parity, counted from 0.
LAYOUTS = {
    26: (slice(1, 9), slice(9, 25), slice(0, 13), slice(13, 26)),
    34: (slice(1, 17), slice(17, 33), slice(0, 17), slice(17, 34)),
    37: (slice(1, 17), slice(17, 36), slice(0, 19), slice(18, 37)),
}


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.sampled_from(list(LAYOUTS)), st.data())
def test_a_wiegand_card_has_its_fields_and_both_parities(bits, data):
    *fields, even, odd = LAYOUTS[bits]
    numbers = [data.draw(st.integers(0, 2 ** (field.stop - field.start) - 1)) for field in fields]
    card = encode("{}-{}".format(*numbers), OsdpConfig(card_format=bits))
    sent = "".join(f"{byte:08b}" for byte in card.to_bytes())
    assert card.bits == bits and "1" not in sent[bits:] and Card.from_bytes(card.to_bytes(), bits) == card
    assert [int(sent[field], 2) for field in fields] == numbers
    assert (sent[even].count("1") % 2, sent[odd].count("1") % 2) == (0, 1)


@pytest.mark.parametrize(
    ("site", "spellings", "sent"),
    [
        ({"card_format": 26, "facility_code": 1}, ["1", "00001", "1-1", "001:00001", "1 1", "1 / 1"], "80800080"),
        ({"card_format": "RAW"}, ["04E512", "04e512", "0x04E512", "04:E5:12", "04 e5 12"], "04e512"),
        ({"card_format": "raw", "raw_bits": 32}, ["04E512", "4E512"], "0004e512"),
        ({"card_format": "raw", "raw_bits": 12, "raw_decimal": True}, ["255", "0255"], "0ff0"),
    ],
)
def test_spellings_of_one_card(site, spellings, sent):
    assert {encode(spelling, OsdpConfig(**site)).to_bytes().hex() for spelling in spellings} == {sent}


@pytest.mark.parametrize("credential", ["1-65536", "256-1", "04E512", "7", "1-2-3", "-1", "1.5", "\u0661-\u0662"])
def test_what_does_not_fit_is_never_cut_to_fit(credential):
    with pytest.raises(InputError):
        encode(credential, OsdpConfig(card_format=26))


def test_a_random_or_shared_credential_is_no_card():
    credentials = {"a": "9900", "b": "009900", "c": "5", "d": "6", "e": "badge"}
    people = {
        key: Person(key, key, "", 1, 1, text, credential_is_random=key == "d") for key, text in credentials.items()
    }
    cards = CardHolders(OsdpConfig(card_format=26, facility_code=1), people)
    assert cards.holders(cards.card_of(people["c"])) == [people["c"]]
    for key, why in (("a", "same card"), ("d", "no card")):
        with pytest.raises(InputError, match=why):
            cards.card_of(people[key])
    del people["b"]
    assert cards.card_of(people["a"]).bits == 26


LINK = {"sensor": "door", "device": "/dev/ttyUSB0", "key_file": "door.key"}


@pytest.mark.parametrize(
    ("osdp", "why"),
    [
        ({"panels": [LINK | {"key_file": None}]}, "secure channel needs a key_file"),
        ({"panels": [LINK | {"sensor": "dor"}]}, "no live sensor named 'dor'"),
        ({"panels": [LINK | {"listen": "localhost:4001"}]}, "one of device"),
        ({"panels": [LINK | {"device": None, "connect": "panel"}]}, "HOST:PORT"),
        ({"panels": [LINK], "readers": [LINK | {"address": 1}]}, "one controller"),
        ({"panels": [LINK, LINK | {"sensor": "side"}]}, "different addresses"),
        ({"panels": LINK}, "double brackets"),
        ({"facility_code": 256}, "at most 255"),
    ],
)
def test_a_mistake_in_the_config_is_named(osdp, why):
    sensors = [{"name": name, "external": True} for name in ("door", "side")]
    with pytest.raises(InputError, match=why):
        parse(Config, {"sensors": sensors, "osdp": {"card_format": 26} | osdp})


def test_a_replay_in_place_of_the_sensors_has_no_links():
    config = Config(sensors=[{"name": "door", "external": True}], osdp={"card_format": 26, "panels": [LINK]})
    assert config.overridden(method="thesis").osdp == config.osdp
    assert config.overridden(sensors=[{"name": "door", "replay": "scans", "fps": 10}]).osdp is None


def test_a_key_file_as_people_save_it(tmp_path):
    path, key = tmp_path / "key", bytes(range(0xA0, 0xB0))
    for text in (f"{key.hex()}\r\n", f"\ufeff{key.hex(' ').upper()}"):
        path.write_text(text)
        assert read_key(path) == key
    for content in (b"", key, key.hex()[:30].encode(), b"0" * 32, bytes(range(0x30, 0x40)).hex().encode()):
        path.write_bytes(content)
        with pytest.raises(InputError):
            read_key(path)
