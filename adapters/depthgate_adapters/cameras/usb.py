"""Why an SDK lists no camera, going by what Linux sees on the USB bus."""

from contextlib import suppress
from pathlib import Path

DEVICES = Path("/sys/bus/usb/devices")
INTEL, ORBBEC = 0x8086, 0x2BC5
DISCONTINUED_REALSENSE = {0x0B64: "L515", 0x0B3D: "L515", 0x0AA5: "SR300", 0x0B48: "SR305"}
"""The SDK dropped these after 2.54.2."""
EARLY_UVC_ORBBEC = frozenset({0x065B, 0x065E, 0x0660, 0x0669, 0x066B, 0x0670, 0x0673, 0x0674, 0x0675, 0x069D})
"""Orbbec's version 2 SDK drives these, and those numbered from FIRST_NEW_ORBBEC."""
FIRST_NEW_ORBBEC = 0x0700


def why_not_listed(make: str) -> str:
    """`make` is RealSense or Orbbec."""
    devices = _attached()
    if make == "RealSense":
        ours = [name for vendor, _, name in devices if vendor == INTEL and "realsense" in name.lower()]
        if old := [DISCONTINUED_REALSENSE[p] for v, p, _ in devices if v == INTEL and p in DISCONTINUED_REALSENSE]:
            return f"a RealSense {old[0]} is attached, which needs an older SDK: pip install 'pyrealsense2==2.54.2.*'"
        unsupported = "the L515, SR300 and SR305 need pyrealsense2 2.54.2"
    else:
        products = {p: name for vendor, p, name in devices if vendor == ORBBEC}
        ours = [name for p, name in products.items() if p in EARLY_UVC_ORBBEC or p >= FIRST_NEW_ORBBEC]
        unsupported = "older models (Astra, Astra Pro, Astra+, DaBai, Gemini 2 XL) do not work with Orbbec's SDK 2"
        if products and not ours:
            return f"an Orbbec camera is attached ({products[max(products)]}), but {unsupported}"
    if ours:
        return f"{ours[0]} is attached, but the SDK cannot open it; install the maker's udev rules, and plug it in anew"
    return f"no {make} camera is attached; check the USB 3 cable and the maker's udev rules; {unsupported}"


def _attached() -> list[tuple[int, int, str]]:
    """Each device's vendor number, product number and name."""
    found = []
    for file in sorted(DEVICES.glob("*/idVendor")):
        with suppress(OSError, ValueError):  # it was unplugged just now
            vendor, product = (int(file.with_name(name).read_text(), 16) for name in ("idVendor", "idProduct"))
            named = file.with_name("product")
            name = named.read_text(errors="replace").strip() if named.exists() else f"USB {vendor:04x}:{product:04x}"
            found.append((vendor, product, name))
    return found
