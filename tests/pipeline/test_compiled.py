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
CALLEE = """
from depthgate.compiled import compiled
from loops.constants import FACTOR

@compiled
def scaled(x):
    return FACTOR * x
"""


@pytest.fixture
def package(tmp_path):
    (folder := tmp_path / "loops").mkdir()
    (folder / "caller.py").write_text(CALLER)
    (folder / "callee.py").write_text(CALLEE)
    (folder / "constants.py").write_text("FACTOR = 2")
    return folder


def answer_and_compiled(package, **settings):
    env = os.environ | {"NUMBA_CACHE_DIR": ""} | {name: str(value) for name, value in settings.items()}
    command = [sys.executable, "-B", "-c", "import loops.caller"]
    return [*map(int, subprocess.check_output(command, cwd=package.parent, env=env).split())]


def test_a_read_only_install_compiles_once_or_with_nowhere_to_write_each_time(package, tmp_path):
    (blocked := package / "__pycache__").touch()  # a file stops root too
    assert [answer_and_compiled(package, XDG_CACHE_HOME=tmp_path) for _ in range(2)] == [[21, 1], [21, 0]]
    assert answer_and_compiled(package, XDG_CACHE_HOME=blocked, HOME=blocked) == [21, 1]


def test_a_changed_callee_or_constant_in_another_file_leaves_no_stale_code(package):
    assert answer_and_compiled(package) == [21, 1]
    (package / "callee.py").write_text(CALLEE.replace("* x", "* x + 100"))
    assert answer_and_compiled(package) == [121, 1]
    (package / "constants.py").write_text("FACTOR = 3")
    assert [answer_and_compiled(package) for _ in range(2)] == [[131, 1], [131, 0]]
