from contextlib import closing

import msgpack
import numpy as np
import pytest
import zmq
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from relief import frame_of
from rig import wait_for

from depthgate.results import Outcome, Result
from depthgate_daemon.errors import WireError
from depthgate_daemon.wire.arrays import DTYPES, pack_arrays, unpack_arrays
from depthgate_daemon.wire.directory import ROLES, endpoint, socket_directory
from depthgate_daemon.wire.messages import (
    WORKER_PROTOCOL,
    Captured,
    Credit,
    Done,
    Job,
    SensorHello,
    Setup,
    Subscribe,
    WorkerHello,
    WorkState,
    decode,
    encode,
)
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
        ({"body": {"type": "capture", "time_s": 1e300}}, [], "time_s"),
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


def test_a_workers_malformed_answer_costs_only_that_frame(rig):
    rig.configure(workers="pooled = 0")
    daemon = rig.start("run", "--replay", rig.scans([frame_of(1)]), "--fps", 20, "--loop", "--json")
    face = {"face/pose": np.eye(4), "face/nose_mm": np.ones(3), "face/occluded": np.zeros(1)}
    answers = [{"face/pose": np.eye(4)}, face | {"face/nose_mm": np.ones(0)}, face | {"second_face_mm": np.ones(5)}]
    state, run = WorkState(result=Result(Outcome.MATCH, "as ordered")), None
    with closing(Link(endpoint(socket_directory(rig.config), "workers"))) as link:
        while answers:
            message, _ = link.receive(0.2)
            run = message.run if isinstance(message, Setup) else run
            if isinstance(message, Job):
                link.send(Done(token=message.token, state=state), answers.pop())
            else:
                link.send(
                    WorkerHello(stages=("registration", "occlusion", "matching"), run=run, protocol=WORKER_PROTOCOL)
                )
        wait_for(lambda: daemon.metric("messages_refused_total", socket="workers") == len(daemon.records) == 3)
    assert {record["outcome"] for record in daemon.records} == {"error"}


def test_a_subscriber_that_never_reads_holds_up_nobody(rig):
    scans = rig.scans(frame_of(1, n) for n in range(10))
    with zmq.Context() as context, context.socket(zmq.DEALER) as deaf, rig.subscribe() as reader:
        deaf.rcvhwm, deaf.linger = 1, 0
        deaf.connect(endpoint(socket_directory(rig.config), "results"))
        deaf.send_multipart(encode(Subscribe()))
        daemon = rig.start("run", *["--replay", scans] * 150, "--exit-when-done", "--wait-for-subscribers", 2)
        assert len(list(reader)) == 1500 and daemon.wait().status == 0
        queued = 0
        while deaf.poll(200):
            queued += len(decode(deaf.recv_multipart())[0].records)
    assert 0 < queued < 1500  # so its queue had filled


def test_a_worker_of_the_first_protocol_gets_no_job_and_is_told_to_stop(rig):
    rig.configure(workers="pooled = 0")
    daemon = rig.start("run", "--replay", rig.scans([frame_of(1)]))
    with closing(Link(endpoint(socket_directory(rig.config), "workers"))) as link:
        run = None
        for _ in range(2):
            link.send(WorkerHello(stages=("registration", "occlusion", "matching"), run=run))
            setup = wait_for(lambda: link.receive(1)[0])
            assert isinstance(setup, Setup) and "worker protocol 2" in setup.method_version
            run = setup.run
    daemon.logged("a worker speaks protocol 1, not 2; upgrade it")
    assert daemon.metric("workers") == 0
