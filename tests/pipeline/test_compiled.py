import os
import subprocess
import sys

import pytest

CALLER = """
from depthgate.compiled import compiled, on_compile
from loops.callee import STEP, scaled

@compiled
def answer(x):
    return scaled(x) + STEP

compiles = []
on_compile(lambda: compiles.append(1))
print(answer(10), len(compiles))
"""
CALLEE = "from depthgate.compiled import compiled\nSTEP = {}\n@compiled\ndef scaled(x):\n    return {} * x\n"


@pytest.fixture
def package(tmp_path):
    (folder := tmp_path / "loops").mkdir()
    (folder / "caller.py").write_text(CALLER)
    (folder / "callee.py").write_text(CALLEE.format(1, 2))
    return folder


def answer_and_compiles(package, **settings):
    env = os.environ | {"NUMBA_CACHE_DIR": ""} | {name: str(value) for name, value in settings.items()}
    command = [sys.executable, "-B", "-c", "import loops.caller"]
    return [*map(int, subprocess.check_output(command, cwd=package.parent, env=env).split())]


def test_the_cache_follows_a_callee_and_a_constant_in_another_file_and_outlives_damage(package):
    assert answer_and_compiles(package) == [21, 2]
    (package / "callee.py").write_text(CALLEE.format(1, 3))
    assert answer_and_compiles(package) == [31, 2]
    (package / "callee.py").write_text(CALLEE.format(5, 3))
    assert answer_and_compiles(package) == [35, 1]
    (file,) = package.glob("__pycache__/*answer*")
    file.write_bytes(file.read_bytes()[:100])
    assert answer_and_compiles(package) == [35, 1]


def test_without_a_writable_package_or_home_a_private_temporary_folder_serves_or_none(package, tmp_path):
    (blocked := package / "__pycache__").touch()  # a file stops root too
    settings = {"XDG_CACHE_HOME": blocked, "HOME": blocked, "TMPDIR": tmp_path}
    assert [answer_and_compiles(package, **settings) for _ in range(2)] == [[21, 2], [21, 0]]
    (shared,) = tmp_path.glob("depthgate-cache-*")
    shared.chmod(0o777)
    assert answer_and_compiles(package, **settings) == [21, 2]
