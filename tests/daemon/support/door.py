"""A running daemon with a camera that shows whom a test puts before it, and clients for its HTTP API."""

import json

import httpx
from rig import PATIENCE_S, wait_for

from depthgate_daemon.web.tokens import Tokens

AWKWARD_NAMES = ['<img src=x onerror="alert(1)">', "=cmd|'/c calc'!A1", "a/b\\c, \"d\" 'e' [red]%_", "Ζωή 李 مريم"]


class Door:
    def __init__(self, rig, text="", sensor=""):
        self.rig, self._scene = rig, rig.folder / "scene"
        self.show(None)
        options = f"{{scene = {json.dumps(str(self._scene))}}}"
        rig.configure(
            f'http.port = 0\nsensors = [{{name = "door", camera = "flaky", options = {options}{sensor}}}]\n{text}'
        )
        self.daemon = rig.start("run", "--json")
        self.url = self.daemon.logged(r"console at (\S+);")[1]
        self._taken = 0

    def show(self, person):
        (draft := self._scene.with_suffix(".draft")).write_text(json.dumps(person))
        draft.replace(self._scene)

    def client(self, role, **options):
        headers = {"Authorization": f"Bearer {Tokens(self.rig.config).token(role)}"} if role else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=PATIENCE_S, trust_env=False, **options)

    def decision(self):
        """The next one."""
        self._taken += 1
        return wait_for(lambda: self.daemon.records[self._taken - 1 :])[0]

    def see(self, outcome, frames=10):
        enough = self.daemon.metric("results_total", outcome=outcome) + frames
        wait_for(lambda: self.daemon.metric("results_total", outcome=outcome) >= enough)

    def leave(self):
        self.show(None)
        self.see("no_face")

    def visit(self, person):
        self.show(person)
        decision = self.decision()
        self.leave()
        return decision
