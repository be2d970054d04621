import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def private_sockets(monkeypatch):
    """Not under tmp_path, whose name is too long for a socket's."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        monkeypatch.setenv("XDG_RUNTIME_DIR", folder)
        yield Path(folder)


@pytest.fixture
def rig(tmp_path, private_sockets):
    from rig import Rig

    made = Rig(tmp_path)
    yield made
    made.close()
