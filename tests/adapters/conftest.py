import pytest


@pytest.fixture
def save(tmp_path):
    """Writes bytes or text under the test's folder, and gives the path."""

    def write(name, content=b"unread"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
