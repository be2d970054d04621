"""A sensor's process: one camera or replay, sent to the daemon as fast as its credit allows."""

import secrets
import time
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from pathlib import Path

from depthgate.errors import InputError
from depthgate_adapters.datasets import find_scans
from depthgate_adapters.formats.suffixes import is_recording
from depthgate_adapters.sources import Capture, open_camera, paced, replay
from depthgate_daemon.config import SensorConfig, usable_cores
from depthgate_daemon.errors import MAX_REASON_CHARACTERS, DaemonError, explain
from depthgate_daemon.wire.messages import Admit, Captured, Credit, End, Goodbye, Opening, SensorHello
from depthgate_daemon.wire.sockets import HELLO_INTERVAL_S, Address, Link, Refused

GOODBYE_TIMEOUT_S = 30.0
MOST_READERS = 4

File = tuple[Path | Capture, Iterable[Capture]]


class SensorFault(DaemonError):
    """The sensor has stopped working, and has told the daemon why."""


class _Admitted(Exception):
    """The daemon has taken us in afresh, so whatever was under way begins again."""

    def __init__(self, admit: Admit) -> None:
        self.admit = admit


def feed(address: Address, config: SensorConfig, identity: bytes | None = None) -> None:
    """Until the stream ends. It waits for a daemon that is not there yet, and outlives one that restarts."""
    with closing(Link(address, identity or secrets.token_hex(8).encode())) as link:
        sensor = _Sensor(link, config)
        admit = None
        while True:
            try:
                return sensor.stream(admit)
            except _Admitted as admitted:
                admit = admitted.admit


class _Sensor:
    def __init__(self, link: Link, config: SensorConfig) -> None:
        self._link, self._config = link, config
        kind = "camera" if config.camera else "paced" if config.live else "ordered"
        hello: dict[str, object] = {
            "name": config.name,
            "kind": kind,
            "zone": config.zone,
            "instance": secrets.token_hex(8),
        }
        hello["simulated"] = (config.camera or "").strip().lower() == "simulated"
        self._hello = SensorHello.model_validate(hello)
        self._credit = self._sent = 0
        self._hello_s, self._hello_answered = -HELLO_INTERVAL_S, False

    def stream(self, admit: Admit | None) -> None:
        self._credit = self._sent = 0
        while not self._has_credit(wait=True) or admit is None:
            self._credit = 0
        try:
            with closing(self._open(admit)) as captures:
                self._send_all(captures)
        except (_Admitted, Refused):
            raise
        except Exception as error:
            self._end(End(fault=explain(error), permanent=isinstance(error, InputError)))
            raise SensorFault(explain(error)) from error
        self._end(End())

    def _open(self, admit: Admit) -> Generator[Capture, None, None]:
        if self._config.camera is not None:
            return open_camera(self._config.camera, self._config.options, self._config.rotate)
        return paced(self._replay(admit), self._config.fps) if self._config.live else self._replay(admit)

    def _send_all(self, captures: Iterator[Capture]) -> None:
        dropped = 0
        for capture in captures:
            if not self._has_credit(wait=self._config.camera is None):
                dropped += 1  # a camera must be read on, or its frames would grow stale in its buffers
                continue
            message = Captured(
                source=capture.source,
                error=capture.error and capture.error[:MAX_REASON_CHARACTERS],
                time_s=capture.timestamp_s,
                number=None if self._config.camera else capture.number,
                dropped=dropped,
            )
            while not self._link.send(message, capture.frame.to_arrays() if capture.frame else None):
                self._listen(0.005)
            self._sent, dropped = self._sent + 1, 0

    def _replay(self, admit: Admit) -> Generator[Capture, None, None]:
        """File by file, saying where it is, so that a successor can resume there without reading all before it."""
        while True:
            any_frame = admit.file > 0 or admit.frame > 0
            files = ((file, self._read(file)) for file in islice(self._files(), admit.file, None))
            ahead = admit.read_ahead and not self._config.live
            for number, (file, captures) in enumerate(_read_ahead(files) if ahead else files, admit.file):
                skip = admit.frame if number == admit.file else 0
                if number == admit.file and admit.set_aside:
                    yield Capture(str(file), None, f"{file}: set aside, as reading it made the sensor die or hang")
                    continue
                while not self._link.send(Opening(file=number, frame=skip)):
                    self._listen(0.005)
                if not (ahead or self._config.live):
                    self._wait_until_heard()
                for capture in islice(captures, skip, None):
                    any_frame |= capture.frame is not None
                    yield capture
            if not (self._config.loop and any_frame):
                return
            admit = Admit()

    def _wait_until_heard(self) -> None:
        """A crash loses what ZeroMQ has yet to send, and the daemon would then blame the file before this one."""
        while self._listen(0):
            pass
        self._hello_answered, deadline_s = False, time.monotonic() + HELLO_INTERVAL_S
        self._link.send(self._hello)
        while not self._hello_answered and (left_s := deadline_s - time.monotonic()) > 0:
            self._listen(left_s)

    def _read(self, file: Path | Capture) -> Iterable[Capture]:
        config = self._config
        return [file] if isinstance(file, Capture) else replay(file, topic=config.topic, rotate=config.rotate)

    def _files(self) -> Iterator[Path | Capture]:
        for path in self._config.replay:
            try:
                files = iter(find_scans(path, recordings=True))
                yield next(files, path)  # replaying an empty folder gives the error for it
                yield from files
            except InputError as error:
                yield Capture(str(path), None, str(error))

    def _has_credit(self, *, wait: bool) -> bool:
        while self._listen(0):
            pass
        while self._sent >= self._credit:
            if time.monotonic() - self._hello_s >= HELLO_INTERVAL_S:
                self._hello_s = time.monotonic()
                self._link.send(self._hello)
            if not wait:
                return False
            self._listen(HELLO_INTERVAL_S)
        return True

    def _listen(self, timeout_s: float) -> bool:
        message, _ = self._link.receive(timeout_s)
        if isinstance(message, Admit):
            raise _Admitted(message)
        if isinstance(message, Goodbye) and message.refusal is not None:
            raise Refused(message.refusal)
        if isinstance(message, Credit):
            self._hello_answered |= message.total <= self._credit  # unasked, the daemon sends only new credit
            self._credit = max(self._credit, message.total)
        return message is not None

    def _end(self, end: End) -> None:
        deadline_s = time.monotonic() + GOODBYE_TIMEOUT_S
        while time.monotonic() < deadline_s:
            self._link.send(end.model_copy(update={"instance": self._hello.instance}))
            while (message := self._link.receive(HELLO_INTERVAL_S)[0]) is not None:
                if isinstance(message, Goodbye):
                    return
                if isinstance(message, Admit):  # the last frames may have been lost with a connection
                    raise _Admitted(message)
        if end.fault is None:
            raise DaemonError("the daemon went away before it had taken the last frames")


def _read_ahead(files: Iterator[File]) -> Iterator[File]:
    """Scans are read on several threads, as reading one can take longer than recognising it. Recordings are not."""

    def read(file: Path | Capture, captures: Iterable[Capture]) -> File:
        return file, captures if isinstance(file, Capture) or is_recording(file) else list(captures)

    with ThreadPoolExecutor(readers := min(usable_cores(), MOST_READERS)) as threads:
        begun = (threads.submit(read, *file) for file in files)
        waiting = deque(islice(begun, readers))
        while waiting:
            waiting.extend(islice(begun, 1))
            yield waiting.popleft().result()
