"""`[osdp]`: the site's card format, and the links to door panels and card readers."""

from itertools import combinations
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from depthgate_daemon.config.section import FilePath, Section
from depthgate_daemon.config.sensors import MAX_SENSORS, SensorName

FIELD_BITS = {"26": (8, 16), "34": (16, 16), "37": (16, 19)}
"""Of the facility code and of the card number, in HID's H10301, H10306 and H10304."""
MAX_RAW_BITS = 256


def host_and_port(address: str) -> tuple[str, int]:
    parts = urlsplit(f"//{address}")
    if not (parts.hostname and parts.port and parts.netloc == address):
        raise ValueError("write it as HOST:PORT")
    return parts.hostname, parts.port


_Address = Annotated[str, AfterValidator(lambda address: host_and_port(address) and address)]


class OsdpLinkConfig(Section):
    sensor: SensorName
    device: FilePath | None = None
    connect: _Address | None = None
    listen: _Address | None = None
    baud: Literal[9600, 19200, 38400, 57600, 115200, 230400] = 9600
    address: int = Field(default=0, ge=0, le=126)
    key_file: FilePath | None = None
    secure: bool = True
    install_mode: bool = False

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if sum(way is not None for way in (self.device, self.connect, self.listen)) != 1:
            raise ValueError("give one of device, connect and listen")
        if self.secure and self.key_file is None:
            raise ValueError("the secure channel needs a key_file; without one, set secure = false")
        if not self.secure and (self.key_file or self.install_mode):
            raise ValueError("key_file and install_mode are for the secure channel, which is turned off")
        return self

    @property
    def bus(self) -> str:
        """Links with the same share one wire."""
        return self.connect or self.listen or str(self.device)


class OsdpConfig(Section):
    card_format: Annotated[Literal["26", "34", "37", "raw"], BeforeValidator(lambda given: str(given).lower())]
    facility_code: int | None = Field(default=None, ge=0)
    raw_bits: int | None = Field(default=None, ge=1, le=MAX_RAW_BITS)
    raw_decimal: bool = False
    panels: tuple[OsdpLinkConfig, ...] = Field(default=(), max_length=MAX_SENSORS)
    readers: tuple[OsdpLinkConfig, ...] = Field(default=(), max_length=MAX_SENSORS)

    @model_validator(mode="after")
    def _format_is_whole(self) -> Self:
        if self.card_format == "raw":
            if self.facility_code is not None:
                raise ValueError("raw cards have no facility_code")
            if self.raw_decimal and self.raw_bits is None:
                raise ValueError("raw_decimal needs raw_bits")
        elif self.raw_bits is not None or self.raw_decimal:
            raise ValueError('raw_bits and raw_decimal are for card_format = "raw"')
        elif (self.facility_code or 0) >= (limit := 1 << FIELD_BITS[self.card_format][0]):
            raise ValueError(f"a {self.card_format}-bit card's facility_code is at most {limit - 1}")
        return self

    @model_validator(mode="after")
    def _links_do_not_clash(self) -> Self:
        if shared := {link.bus for link in self.panels} & {link.bus for link in self.readers}:
            raise ValueError(f"{min(shared)} cannot lead to both a panel and a reader: a bus has one controller")
        for kind, links in (("panels", self.panels), ("readers", self.readers)):
            for one, other in combinations(links, 2):
                if one.sensor == other.sensor:
                    raise ValueError(f"sensor {one.sensor!r} has two {kind}")
                if one.bus == other.bus and (one.address == other.address or one.baud != other.baud):
                    raise ValueError(f"the links on {one.bus} need different addresses, and the same baud")
        return self
