"""Real depthgate processes in a private folder."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from pathlib import Path

import psutil
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families
from relief import CAMERA, frame_of

from depthgate_daemon import Gallery, load_config, subscribe

PATIENCE_S = 120


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def untimed(records):
    return [{key: value for key, value in record.items() if key != "timings_ms"} for record in records]


def alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Command:
    def __init__(self, name, arguments, env, folder, prefix=(), **how):
        self._out, self._err = (folder / f"{name}.{stream}" for stream in ("out", "err"))
        with self._out.open("w") as out, self._err.open("w") as err:
            command = [*prefix, sys.executable, "-m", "depthgate_daemon", *map(str, arguments)]
            self.process = subprocess.Popen(command, env=env, cwd=folder, **{"stdout": out, "stderr": err} | how)

    def wait(self):
        self.status = self.process.wait(2 * PATIENCE_S)
        assert "Traceback" not in self.err, self.err
        return self

    @property
    def out(self):
        return self._out.read_text()

    @property
    def err(self):
        return self._err.read_text()

    @property
    def records(self):
        return [json.loads(line) for line in self.out.split("\n")[:-1]]

    def logged(self, pattern):
        def found():
            ended = self.process.poll() is not None
            match = re.search(pattern, self.err)
            assert match or not ended, self.err
            return match

        return wait_for(found)

    def children(self, role=None):
        found = []
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error):
                if role is None or role in child.cmdline():
                    found.append(child)
        return found

    def page(self, path):
        with closing(HTTPConnection("127.0.0.1", int(self.logged(r"metrics at \S+:(\d+)")[1]))) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def metric(self, name, scraped=None, **labels):
        """The sum of the samples that have these labels, now or in a page scraped before."""
        families = text_string_to_metric_families(scraped or self.page("/metrics")[1])
        samples = [sample for family in families for sample in family.samples if sample.name == f"depthgate_{name}"]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


class Rig:
    """One gallery and config. Commands that it starts use both."""

    def __init__(self, folder, method="relief", gallery="gallery.db"):
        self.folder, self._method, self._gallery = folder, method, gallery
        self.config_file = folder / "config.toml"
        self.env = os.environ | {"PYTHONPATH": str(Path(__file__).parent), "DEPTHGATE_CONFIG": str(self.config_file)}
        self._commands = []
        self.configure()

    def configure(self, text="", workers="pooled = 1"):
        head = f'gallery = "{self._gallery}"\nmethod = "{self._method}"\nmetrics.port = 0\n'
        self.config_file.write_text(f"{head}{text}\n[workers]\n{workers}\n")

    @property
    def config(self):
        return load_config(self.config_file)

    def gallery(self):
        return Gallery(config=self.config)

    def subscribe(self, **options):
        return subscribe(config=self.config, **{"timeout_s": PATIENCE_S} | options)

    def enroll(self, *people):
        with self.gallery() as gallery:
            for person in people:
                gallery.enroll(f"sim-{person:04d}", frame_of(person, 9999))

    def scans(self, frames, name="scans", camera=CAMERA):
        folder = self.folder / name
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "camera.json").write_text(json.dumps({"unit_mm": 1, **vars(camera)}))
        for number, frame in enumerate(frames):
            Image.fromarray(frame.depth).save(folder / f"{number:05d}.png", compress_level=0)
        return folder

    def start(self, *arguments, **how):
        self._commands.append(command := Command(len(self._commands), arguments, self.env, self.folder, **how))
        return command

    def run(self, *arguments):
        return self.start(*arguments).wait()

    def close(self):
        for command in self._commands:
            command.process.kill()
            command.process.wait()
