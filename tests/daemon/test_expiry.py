"""A decision that has expired stays so when the wall clock is set back."""

import time
from datetime import datetime, timedelta

import pytest
import zmq

from depthgate.results import Outcome, Result
from depthgate.tracking import Decision
from depthgate_daemon import expiry
from depthgate_daemon.records import dated, decision_record, is_stale
from depthgate_daemon.subscriber import Subscription
from depthgate_daemon.wire.directory import endpoint
from depthgate_daemon.wire.messages import Records, encode


def match(valid_s):
    decision = Decision(Result(Outcome.MATCH, "recognised", "someone"), 0, 0, 2)
    return decision_record(decision, "door", valid_s=valid_s, replayed=False, repeat=False, request=None)


def set_back(monkeypatch, seconds):
    class Behind(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) - timedelta(seconds=seconds)

    true_time = time.time
    monkeypatch.setattr(expiry, "datetime", Behind)
    monkeypatch.setattr(time, "time", lambda: true_time() - seconds)


@pytest.mark.parametrize("step_s", [0.5, 3600])
def test_in_the_daemon(monkeypatch, step_s):
    late, live = match(0.05), match(600)
    time.sleep(0.06)
    set_back(monkeypatch, step_s)
    assert [dated(record)["type"] for record in (late, live, match(600))] == ["expired_decision", *["decision"] * 2]


def test_in_the_log_of_an_earlier_run(monkeypatch):
    entry = match(-1) | {"id": "of another process"}
    set_back(monkeypatch, 3600)
    assert is_stale(entry)


def test_at_a_subscriber_that_was_slow_to_read(monkeypatch, private_sockets):
    with zmq.Context() as context, context.socket(zmq.ROUTER) as daemon:
        daemon.bind(endpoint(private_sockets, "results"))
        with Subscription(private_sockets, timeout_s=30) as subscription:
            records = [match(0.05), match(600) | {"type": "expired_decision"}, live := match(600)]
            daemon.send_multipart([daemon.recv_multipart()[0], *encode(Records(run="a", first=1, records=records))])
            time.sleep(0.2)
            set_back(monkeypatch, 3600)
            assert next(subscription)["id"] == live["id"]
