"""`depthgate inspect`."""

from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from depthgate.errors import InputError
from depthgate_daemon.cli import options, output, streams


def register(app: typer.Typer) -> None:
    app.command()(inspect)


def inspect(
    scan: Annotated[Path, typer.Argument(metavar="SCAN", help="A scan file or a recording.")],
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="FILE", help="A .png, .pdf or .svg. [default: SCAN-preview.png, here]"),
    ] = None,
    index: Annotated[int, typer.Option("--frame", min=0, help="Which of a recording's frames, from 0.")] = 0,
    topic: options.Topic = None,
    rotate: streams.Rotate = None,
    config: options.ConfigFile = None,
    method: options.MethodName = None,
    model: options.ModelFile = None,
    as_json: options.Json = False,
) -> None:
    """Draw a scan, the pose found, the aligned face and its occlusion mask."""
    from depthgate.geometry.resolution import explained
    from depthgate.methods import load_method
    from depthgate.recogniser import Recogniser
    from depthgate_adapters.formats.orientation import UNITS
    from depthgate_adapters.formats.suffixes import stem_of
    from depthgate_adapters.sources import replay
    from depthgate_daemon.config import load_config
    from depthgate_evaluation.picture import describe, draw

    capture = next(islice(replay(scan, topic=topic, rotate=rotate or 0), index, None), None)
    if capture is None or capture.frame is None:
        raise InputError(f"{scan}: there is no frame {index}" if capture is None else str(capture.error))
    settings = load_config(config, method=method, model=model)
    face = Recogniser(load_method(settings.method, settings.model)).observe(capture.frame)
    out = out or Path(f"{stem_of(Path(capture.source).name)}-preview.png")
    facts = describe(capture.frame, face) | {"file_unit_mm": capture.file_unit_mm}
    draw(capture.frame, face, Path(capture.source).name, out)
    if as_json:
        output.emit({"type": "inspection", "source": capture.source, "picture": str(out), **facts})
        return
    output.say(f"{capture.source}: {facts['width']} x {facts['height']} pixels, {facts['readings']:.0%} with a reading")
    if capture.file_unit_mm:
        output.say(f"its coordinates were taken to be in {UNITS[capture.file_unit_mm]}")
    if face is None:
        output.say(explained("no face found", capture.frame))
    else:
        angles = ", ".join(f"{name} {facts[f'{name}_deg']:z.0f}" for name in ("yaw", "pitch", "roll"))
        output.say(f"nose at {facts['nose_mm']} mm; {angles} degrees; {face.occluded:.0%} covered")
    output.say(f"drew {out}")
