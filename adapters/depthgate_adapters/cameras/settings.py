"""The options that hardware cameras share."""

from pydantic import BaseModel, ConfigDict, Field

from depthgate.errors import InputError
from depthgate_adapters.cameras import CameraError
from depthgate_adapters.cameras.usb import why_not_listed


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    serial: str | None = None
    """Needed when several cameras are attached."""
    width: int | None = Field(None, gt=0)
    height: int | None = Field(None, gt=0)
    fps: int | None = Field(None, gt=0)
    timeout_s: float = Field(5.0, gt=0, le=600)
    """With no frame for this long, the camera counts as lost."""

    def choose_device(self, make: str, serials: list[str]) -> int:
        """Which of the attached cameras to open. Two doors' cameras must never be swapped by chance."""
        if self.serial is None and len(serials) > 1:
            raise InputError(f"{len(serials)} {make} cameras are attached; set serial to one of {', '.join(serials)}")
        for index, serial in enumerate(serials):
            if self.serial in (None, serial):
                return index
        if serials:
            raise CameraError(f"no {make} camera has the serial {self.serial}; attached: {', '.join(serials)}")
        raise CameraError(why_not_listed(make))

    def choose_mode(self, modes: list[tuple[int, int, int]]) -> int:
        """Of the (width, height, fps) that fit, the nearest to the first, which is the camera's default.

        Its size counts before its rate, since the size decides the nearest distance that a stereo camera can see.
        """
        wanted = (self.width, self.height, self.fps)
        fitting = [m for m in modes if all(asked in (None, offered) for asked, offered in zip(wanted, m, strict=True))]
        if fitting:
            width, height, fps = modes[0]
            return modes.index(min(fitting, key=lambda m: (abs(m[0] - width) + abs(m[1] - height), abs(m[2] - fps))))
        offers = ", ".join(f"{width} x {height} at {fps}" for width, height, fps in sorted(set(modes), reverse=True))
        # On a USB 2 port a camera offers fewer modes, so plugging it in again may help.
        raise CameraError(f"the camera has no depth mode of that width, height and fps; it offers {offers or 'none'}")
