import os
from functools import partialmethod
from inspect import signature
from itertools import takewhile
from pathlib import Path

import pytest
from hypothesis import settings
from typer.testing import CliRunner

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")

if "mix_stderr" in signature(CliRunner).parameters:  # the oldest Typer's test runner adds standard error to the output
    CliRunner.__init__ = partialmethod(CliRunner.__init__, mix_stderr=False)

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


def _require(path):
    if not path.exists():
        how = "lay it out with scripts/lay_out_test_data.py (see docs/test-data.md), or set DEPTHGATE_TEST_DATA"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no test data at {path}; {how}")
    return path


class _DataFolder(type(Path())):
    """Users may have only some of the data, so a test skips when it asks for a part that is absent."""

    def __truediv__(self, name):
        return _require(Path(self, name))

    def glob(self, pattern):
        _require(Path(self, *takewhile(lambda part: "*" not in part, pattern.split("/"))))
        return Path(self).glob(pattern)


@pytest.fixture(scope="session")
def test_data():
    """The folder of public test data, which is not part of the repository. In CI it must be there."""
    folder = Path(os.environ.get("DEPTHGATE_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    return _DataFolder(_require(folder).resolve())


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """No test reads or writes the user's own gallery, config or caches."""
    with pytest.MonkeyPatch.context() as patch:
        for kind in ("DATA", "CONFIG", "STATE", "CACHE"):
            patch.setenv(f"XDG_{kind}_HOME", str(tmp_path_factory.mktemp(kind.lower())))
        yield
