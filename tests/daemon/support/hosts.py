"""Real servers on free ports, and hosts in network namespaces of our own."""

import os
import random
import secrets
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import pytest
from rig import Rig, wait_for

from depthgate_daemon.wire.curve_keys import KeyFolder


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}; see scripts/install-system")


def program(name):
    folders = [os.environ["PATH"], "/usr/sbin", *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    return shutil.which(name, path=os.pathsep.join(folders)) or missing(name)


def free_port(count=1):
    """The first of so many in a row, below those that the kernel hands out by itself."""
    while True:
        first = random.SystemRandom().randrange(12_000, 30_000)
        with suppress(OSError), ExitStack() as stack:
            for port in range(first, first + count):
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
            return first


def key_for(rig, role, name):
    KeyFolder(rig.config.network).add(role, name, file := rig.folder / f"{name}.key")
    return file


class Postgres:
    def __init__(self, folder):
        self._data, self._port = f"{folder}/data", free_port()
        self._how = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:  # which the server refuses to be
            shutil.chown(folder, "nobody")
            self._how["user"] = "nobody"
        command = [program("initdb"), "--no-sync", "--auth=trust", "--username=gate", "--encoding=UTF8", self._data]
        subprocess.run(command, check=True, **self._how)

    def start(self):
        options = ["-p", str(self._port), "-h", "127.0.0.1", "-k", "", "-F"]
        self._process = subprocess.Popen([program("postgres"), "-D", self._data, *options], **self._how)
        wait_for(lambda: self._client("pg_isready", "--dbname=postgres") == 0)

    def stop(self):
        self._process.send_signal(2)
        self._process.wait()

    def new_database(self):
        name = f"gallery_{secrets.token_hex(4)}"
        assert self._client("createdb", name) == 0
        return f"postgresql://gate:hidden-password@127.0.0.1:{self._port}/{name}"

    def _client(self, name, argument):
        command = [program(name), "-h", "127.0.0.1", "-p", str(self._port), "-U", "gate", argument]
        return subprocess.run(command, stdout=subprocess.DEVNULL).returncode


@contextmanager
def postgres_server():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        server = Postgres(folder)
        server.start()
        try:
            yield server
        finally:
            server.stop()


@contextmanager
def shared_gallery_rigs(server, folder):
    """Two hosts with one new database and one master key."""
    url = server.new_database()
    with ExitStack() as stack:
        rigs = []
        for host in ("here", "there"):
            (folder / host).mkdir()
            rigs.append(rig := stack.enter_context(closing(Rig(folder / host, gallery=url))))
            rig.configure(f'key_file = "../master.key"\nsocket_dir = "{os.environ["XDG_RUNTIME_DIR"]}/s-{host}"')
        yield rigs


class Star:
    """A hub with a cable to each other host. None has a route to anywhere else."""

    def __init__(self, stack, *spokes):
        self._ip, self._prefix = program("ip"), f"depthgate-{secrets.token_hex(3)}-"
        self.hub_address = {}
        for host in ("hub", *spokes):
            if subprocess.run([self._ip, "netns", "add", self._prefix + host]).returncode:
                missing("the right to make network namespaces")
            stack.callback(subprocess.run, [self._ip, "netns", "delete", self._prefix + host])
            self._at(host, "link set lo up")
        for number, host in enumerate(spokes):
            self._at("hub", f"link add to-{host} type veth peer name to-hub netns {self._prefix}{host}")
            for end, device, last in (("hub", f"to-{host}", 1), (host, "to-hub", 2)):
                self._at(end, f"address add 10.77.{number}.{last}/24 dev {device}")
                self._at(end, f"link set {device} up")
            self.hub_address[host] = f"10.77.{number}.1"

    def inside(self, host):
        """What to put before a command."""
        return [self._ip, "netns", "exec", self._prefix + host]

    def cable(self, host, state):
        self._at("hub", f"link set to-{host} {state}")

    def _at(self, host, command):
        subprocess.run([self._ip, "-netns", self._prefix + host, *command.split()], check=True)
