import msgpack
import numpy as np
import pytest
import zmq
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from relief import frame_of
from rig import wait_for

from depthgate_daemon.errors import WireError
from depthgate_daemon.wire.arrays import DTYPES, pack_arrays, unpack_arrays
from depthgate_daemon.wire.directory import ROLES, endpoint, socket_directory
from depthgate_daemon.wire.messages import Captured, Credit, Job, SensorHello, WorkState, decode, encode
from depthgate_daemon.wire.sockets import Link

ANY_ARRAY = arrays.arrays(st.sampled_from(sorted(DTYPES)), arrays.array_shapes(min_dims=0, min_side=0))
ANY_VALUE = st.recursive(
    st.none() | st.integers(-5, 1 << 60) | st.floats() | st.text(max_size=5) | st.binary(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(st.text(max_size=8), ANY_ARRAY, max_size=3))
def test_arrays_come_back_the_same_and_writable(sent):
    sent = {name: array.T for name, array in sent.items()}
    for got in (decode(encode(Captured(), sent))[1], unpack_arrays(pack_arrays(sent))):
        assert got.keys() == sent.keys()
        for name, array in got.items():
            np.testing.assert_array_equal(array, sent[name], strict=True)
            assert array.flags.writeable


@settings(max_examples=300)
@given(st.data())
def test_a_damaged_message_decodes_or_raises_wire_error(data):
    header, *parts = encode(Job(token=1, state=WorkState()), {"depth": np.zeros((2, 2), np.uint16)})
    if data.draw(st.booleans()):
        place = data.draw(st.integers(0, len(header) - 1))
        header = header[:place] + data.draw(st.binary(max_size=3)) + header[place + 1 :]
    else:
        values = msgpack.unpackb(header)
        holder = data.draw(st.sampled_from([values, values["body"], values["body"]["state"]]))
        holder[data.draw(st.sampled_from(list(holder)))] = data.draw(ANY_VALUE)
        header = msgpack.packb(values)
    try:
        message, _ = decode([header, *parts])
    except WireError:
        return
    assert decode(encode(message))[0].type == "job"


@pytest.mark.parametrize(
    ("change", "parts", "message"),
    [
        ({"v": 2}, [], "wire version 1"),
        ({"arrays": [["a", "|O", [1]]]}, [bytes(8)], "little-endian number"),
        ({"arrays": [["a", "<u2", [1 << 20, 1 << 20]]]}, [bytes(8)], "8 bytes are not"),
        ({}, [b"extra"], "lists 0 arrays"),
        ({"padding": [bytes(1 << 20)]}, [], "too large"),
    ],
)
def test_refusals_name_the_cause(change, parts, message):
    with pytest.raises(WireError, match=message):
        decode([msgpack.packb({"v": 1, "body": {"type": "capture"}} | change), *parts])


def test_bad_messages_are_counted_and_disturb_no_other_sensor(rig):
    rig.enroll(1)
    scans = rig.scans(frame_of(1, n) for n in range(50))
    daemon = rig.start("run", "--replay", scans, "--json", "--wait-for-subscribers", 1)
    directory = socket_directory(rig.config)
    with zmq.Context() as context:
        for role in ROLES:
            with context.socket(zmq.DEALER) as peer:
                peer.connect(endpoint(directory, role))
                for parts in ([b"\x05"], [b"\xc1", b""], encode(Credit(total=1))):
                    peer.send_multipart(parts)
                wait_for(lambda role=role: daemon.metric("messages_refused_total", socket=role) == 3)
    link = Link(endpoint(directory, "sensors"))
    link.send(SensorHello(name="broken", kind="ordered"))
    with rig.subscribe() as subscription:
        wait_for(lambda: isinstance(link.receive(1)[0], Credit))
        link.send(Captured(), frame_of(1).to_arrays() | {"camera": np.zeros(7)})
        records = [next(subscription) for _ in range(51)]
    link.close()
    assert [record["source"] for record in records if record["outcome"] != "match"] == ["broken"]
