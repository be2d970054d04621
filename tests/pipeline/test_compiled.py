import os
import subprocess
import sys

import pytest

CALLER = """
import sys
from depthgate.compiled import compiled, on_compile
from loops.callee import scaled
assert "numba" not in sys.modules

@compiled
def answer(x):
    return scaled(x) + 1

compiles = []
on_compile(lambda: compiles.append(1))
print(answer(10), min(len(compiles), 1))
"""
CALLEE = "from depthgate.compiled import compiled\n@compiled\ndef scaled(x):\n    return 2 * x\n"


@pytest.fixture
def package(tmp_path):
    (folder := tmp_path / "loops").mkdir()
    (folder / "caller.py").write_text(CALLER)
    (folder / "callee.py").write_text(CALLEE)
    return folder


def answer_and_compiled(package, **settings):
    env = os.environ | {"NUMBA_CACHE_DIR": ""} | {name: str(value) for name, value in settings.items()}
    command = [sys.executable, "-B", "-c", "import loops.caller"]
    return [*map(int, subprocess.check_output(command, cwd=package.parent, env=env).split())]


def test_a_read_only_install_compiles_once_or_with_nowhere_to_write_each_time(package, tmp_path):
    (blocked := package / "__pycache__").touch()  # a file stops root too
    assert [answer_and_compiled(package, XDG_CACHE_HOME=tmp_path) for _ in range(2)] == [[21, 1], [21, 0]]
    assert answer_and_compiled(package, XDG_CACHE_HOME=blocked, HOME=blocked) == [21, 1]
