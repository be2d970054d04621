"""Checks of the libraries, the gallery and the method, each with what to change."""

import re
from collections.abc import Iterator
from importlib import import_module

from depthgate.errors import DepthgateError
from depthgate.methods import load_method
from depthgate.recogniser import Recogniser
from depthgate_adapters.cameras import camera_provider
from depthgate_daemon.cli.diagnostics import Finding
from depthgate_daemon.config import Config

LIBRARIES = {
    "zmq": "the daemon",
    "cryptography": "the gallery",
    "rosbags.highlevel": "bags and MCAP",
    "av": "Azure Kinect recordings",
    "maxflow": "the papers' graph cut",
    "OpenEXR": "EXR images",
    "open3d": "the thesis and parts methods",
}
OPEN3D_NEEDS = "apt-get install libgl1 libegl1 libx11-6 libusb-1.0-0 libudev1 libidn2-0"
MAXFLOW_NEEDS = "pip install PyMaxflow, which on ARM needs g++ and python3-dev"


def check_install(config: Config) -> Iterator[Finding]:
    for module, purpose in LIBRARIES.items():
        try:
            import_module(module)
        except (ImportError, OSError) as error:
            fix = OPEN3D_NEEDS if module == "open3d" and ".so" in str(error) else "install depthgate again"
            fix = MAXFLOW_NEEDS if module == "maxflow" else fix
            essential = module not in ("open3d", "maxflow") or config.method.partition(":")[0] in ("thesis", "parts")
            yield Finding(module, "error" if essential else "warning", f"{error}; needed for {purpose}", fix)
        else:
            yield Finding(module.partition(".")[0], "ok", f"for {purpose}")
    for kind in ("realsense", "orbbec"):
        try:
            camera_provider(kind).load_sdk()
        except DepthgateError as error:
            yield Finding(f"{kind} SDK", "absent", "needed only for those cameras", str(error))
        else:
            yield Finding(f"{kind} SDK", "ok", "for those cameras")
    location = config.location
    if not location.exists():
        yield Finding("gallery", "absent", f"there is none at {location}", "make one with `depthgate enroll`")
    elif not location.key_file.exists():
        yield Finding("gallery", "error", f"its key, {location.key_file}, is missing", "put it back, or set key_file")
    else:
        yield from _check_gallery(config)


def _check_gallery(config: Config) -> Iterator[Finding]:
    from depthgate_daemon.api import Gallery

    try:
        with Gallery(config=config) as gallery:
            unusable, names = gallery.unusable(), {person.id: person.name for person in gallery.people()}
    except DepthgateError as error:
        yield Finding("gallery", "error", str(error))
        return
    yield Finding("gallery", "ok", f"{config.location}, with {len(names):,} enrolled")
    if unusable:
        who = ", ".join(names.get(key, key) for key in list(unusable)[:5])
        advice = "`depthgate gallery show NAME` says why; enrol them again with --replace --same-person"
        yield Finding("people", "warning", f"{len(unusable):,} cannot be recognised: {who}", advice)
    simulated = sum(bool(re.fullmatch(r"sim-[0-9]{4}", name)) for name in names.values())
    if simulated and any(sensor.external or sensor.camera not in (None, "simulated") for sensor in config.sensors):
        detail = f"{simulated:,} simulated people are enrolled at a real door"
        yield Finding("people", "warning", detail, "remove them, or give the door a gallery of its own")


def check_method(config: Config) -> Finding:
    """Enrol three simulated people, and look for one of them in another scan."""
    from depthgate.simulation.dataset import Plan, simulate
    from depthgate.simulation.heads import load_heads

    check = f"method {config.method}"
    try:
        recogniser = Recogniser(load_method(config.method, config.model))
        plan = Plan(people=3, probes=0, gallery=2, sensors=("laser",))
        scans = list(simulate(load_heads(), plan))
        for scan in scans[::2]:
            recogniser.enroll(scan.person, [scan.frame])
        result = [recogniser.identify(scan.frame) for scan in scans[1::2]][-1]
    except DepthgateError as error:
        return Finding(check, "error", str(error), "check the method and model settings")
    if not result.candidates or result.candidates[0].person != scans[-1].person:
        return Finding(check, "error", "it did not recognise a simulated person", "check the model file")
    spent_ms = result.timings_ms["total"]
    return Finding(check, "ok", f"recognised a simulated person in {spent_ms:.0f} ms", value=spent_ms)
