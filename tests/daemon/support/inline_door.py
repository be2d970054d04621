"""The daemon's live stream, door policy and worker in one process, so that every frame is seen."""

from dataclasses import replace

from depthgate.recogniser import STAGES, Recogniser
from depthgate_daemon.broker.access_policy import AccessPolicy
from depthgate_daemon.broker.live import LiveStream
from depthgate_daemon.config import Config
from depthgate_daemon.gallery.people import Person
from depthgate_daemon.metrics import Metrics
from depthgate_daemon.wire.messages import Captured, SensorHello
from depthgate_daemon.worker import work_on


class InlineDoor:
    def __init__(self, method, fps=10, settings=None, kind="paced", **zone):
        self.recogniser, self.records, self.fps, self.time_s = Recogniser(method), [], fps, 0.0
        self.people = {}
        self.policy = AccessPolicy(Config(**settings or {}), self.people, clock=lambda: self.time_s)
        self._hello, self.metrics = SensorHello(name="door", kind=kind, zone=zone), Metrics()
        self.connect()

    def connect(self):
        self.stream = LiveStream(self._hello, self.policy, self.metrics, self.records.append)

    def amend(self, name, **details):
        self.people[name] = replace(self.people[name], **details)

    def enroll(self, name, frames):
        self.recogniser.enroll(name, frames)
        self.people[name] = Person(name, name, "2020-01-01T00:00:00+00:00", 1, 1, credential=name)
        return self

    def send(self, frame):
        """Gives the frame's job."""
        self.time_s = round(self.time_s + 1 / self.fps, 6)
        self.stream.accept(Captured(time_s=self.time_s), frame.to_arrays())
        return self.stream.take()

    def answer(self, task):
        for stage in STAGES:  # one at a time, as workers that each serve one stage would
            if task.state.result is None:
                task.state, task.arrays = work_on(self.recogniser, (stage,), task.state, task.arrays)
        self.stream.complete(task)
        self.stream.tick()

    def show(self, frames):
        for frame in frames:
            self.answer(self.send(frame))
        return self

    @property
    def decisions(self):
        return [record for record in self.records if record["type"] == "decision"]

    @property
    def alerts(self):
        return [record["alert"] for record in self.records if record["type"] == "alert"]

    def end(self):
        self.stream.close(broken=False)
        return [record.get("alert") or record["person"] or record["outcome"] for record in self.records]
