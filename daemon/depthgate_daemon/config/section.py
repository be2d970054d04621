"""What every table of the config shares: its types, and errors that name the key."""

import difflib
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from depthgate.errors import InputError

S = TypeVar("S", bound="Section")


def beside_config(path: Path, info: ValidationInfo) -> Path:
    return (info.context or Path()) / path.expanduser()


FilePath = Annotated[Path, AfterValidator(beside_config)]
Seconds = Annotated[float, Field(gt=0, le=3600)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")
    top_level_keys: ClassVar[set[str]] = set()
    """Those of `Config`, which is made of sections and so comes later."""

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                if key in Section.top_level_keys:
                    raise ValueError(f"unknown key {key!r}; it belongs at the top of the file, before any [table]")
                close = difflib.get_close_matches(key.lower(), cls.model_fields, 1)
                hint = f"did you mean {close[0]!r}?" if close else f"the keys here are {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown key {key!r}; {hint}")
        return values


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def parse(kind: type[S], values: dict[str, Any], file: Path | None = None) -> S:
    """Paths in the values are relative to the file."""
    try:
        return kind.model_validate(values, context=file and file.absolute().parent)
    except ValidationError as error:
        problems = "; ".join(_describe(problem) for problem in error.errors()[:5])
        raise InputError(f"{file}: {problems}" if file else problems) from None


def _describe(problem: Any) -> str:
    place = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]).lstrip(".")
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "tuple_type" and place in ("sensors", "webhooks", "osdp.panels", "osdp.readers"):
        message = f"begin each {place.rpartition('.')[2][:-1]} with [[{place}]], in double brackets"
    elif problem["type"] == "string_pattern_mismatch":
        message = f"use 1 to 64 letters, digits, spaces, dots, dashes and underscores, not {problem['input'][:70]!r}"
    elif isinstance(problem["input"], int | float | str):
        message += f", not {problem['input']!r}"
    return f"{place}: {message}" if place else message
