import os
import subprocess
import sys

import pytest

from depthgate_daemon.runtime.private_files import private_file

KILLED_WRITER = """
import os, pathlib, sys
from depthgate_daemon.runtime.private_files import private_file
os.O_TMPFILE = int(sys.argv[2])
with private_file(pathlib.Path(sys.argv[1]), replace=True) as file:
    file.write(b"half" * 10_000)
    os.kill(os.getpid(), 9)
"""


@pytest.mark.parametrize("flag", [os.O_TMPFILE, 0], ids=["unnamed", "file system without unnamed files"])
def test_a_kill_leaves_the_old_file_and_no_lasting_draft(tmp_path, monkeypatch, flag):
    monkeypatch.setattr(os, "O_TMPFILE", flag)
    with private_file(path := tmp_path / "secret") as file:
        file.write(b"old")
    assert subprocess.run([sys.executable, "-c", KILLED_WRITER, path, str(flag)]).returncode == -9
    assert path.read_bytes() == b"old"
    with private_file(path, replace=True) as file:
        file.write(b"new" * 10_000)
        with pytest.raises(FileExistsError), private_file(path):  # another writer, which leaves this draft alone
            pass
    assert list(tmp_path.iterdir()) == [path] and path.stat().st_mode & 0o777 == 0o600
    assert path.read_bytes() == b"new" * 10_000
