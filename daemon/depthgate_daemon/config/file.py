"""Reading the TOML file, within limits that keep the parser quick."""

import re
import tomllib
from pathlib import Path
from typing import Any

from depthgate.errors import InputError

MAX_FILE_BYTES = 1 << 20
MAX_DOTS_IN_A_KEY = 16
MAX_DIGITS = 100
_TEXT_OR_COMMENT = re.compile(
    r"""\"{3}(?:\\.|[^\\])*?(?:"{3,5}|\Z)|'{3}.*?(?:'{3,5}|\Z)|"(?:\\.|[^"\\\n])*"?|'[^'\n]*'?|#[^\n]*""", re.DOTALL
)


def read_file(file: Path) -> dict[str, Any]:
    try:
        with file.open(encoding="utf-8-sig") as stream:
            text = stream.read(MAX_FILE_BYTES + 1)
        if len(text.encode()) > MAX_FILE_BYTES:
            raise InputError(f"{file}: a config file has at most {MAX_FILE_BYTES:,} bytes")
        _check_limits(file, text)
        return tomllib.loads(text)
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{file}: not UTF-8 text; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{file}: not valid TOML: {error}") from None


def _check_limits(file: Path, text: str) -> None:
    """tomllib's time and memory grow with the square of a key's depth, and Python prints no very long integer."""
    for token in re.split(r"[=,\n\[\]{}]", _TEXT_OR_COMMENT.sub("", text)):
        if token.count(".") > MAX_DOTS_IN_A_KEY:
            raise InputError(f"{file}: a key has at most {MAX_DOTS_IN_A_KEY} dots; put text in quotes")
        if len(token.strip()) > MAX_DIGITS:
            raise InputError(f"{file}: a number or a key has at most {MAX_DIGITS} characters; put text in quotes")
