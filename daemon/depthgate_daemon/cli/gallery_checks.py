"""`depthgate gallery rebuild`, `audit` and `report`, which run the method on stored scans."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from depthgate.errors import DepthgateError
from depthgate_daemon.cli import output
from depthgate_daemon.cli.opening import open_gallery, open_store
from depthgate_daemon.cli.options import ConfigFile, GalleryLocation, Json, MethodName, ModelFile

if TYPE_CHECKING:
    from depthgate.enrolment_trials import Rate

MOST_LISTED = 50


def rebuild(
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
    method: MethodName = None,
    model: ModelFile = None,
    as_json: Json = False,
) -> None:
    """Make everyone's template again from their stored scans. The exit status is 1 if any cannot be made."""
    from depthgate.methods import load_method
    from depthgate.recogniser import Recogniser
    from depthgate_daemon.config import load_config
    from depthgate_daemon.gallery import enrolment

    settings, failed = load_config(config, method=method, model=model), 0
    with open_store(config, gallery) as store, output.progress() as report:
        recogniser = Recogniser(load_method(settings.method, settings.model))
        people = [person for person in store.people() if person.scans]
        for done, person in enumerate(people, 1):
            try:
                store.save_template(person, recogniser.method, enrolment.rebuild(store, recogniser, person))
            except DepthgateError as error:
                failed += 1
                output.complain(f"{person.name} cannot be recognised: {error}")
                if not any(stored.template for stored in store.stored([person.id], recogniser.method)):
                    store.save_failure(person, recogniser.method, str(error))
            report("Rebuilding templates", done, len(people))
    if as_json:
        output.emit({"type": "rebuild", "method": settings.method, "rebuilt": len(people) - failed, "failed": failed})
    else:
        output.say(f"rebuilt {len(people) - failed:,} of {len(people):,} templates for method {settings.method}")
    raise typer.Exit(failed > 0)


def audit(
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
    method: MethodName = None,
    model: ModelFile = None,
    as_json: Json = False,
) -> None:
    """Look for one face under two names, and two faces under one. The exit status is 1 if anything is found."""
    found = 0
    with open_gallery(config, gallery, method, model) as opened, output.progress() as report:
        for each in opened.audit(report):
            found += 1
            if as_json:
                who = {"person": each.person.name, "id": each.person.id, "other": each.other and each.other.name}
                output.emit(
                    {"type": "audit", "finding": each.finding, **who, "scans": each.scans, "reason": each.reason}
                )
            else:
                output.say(f"{each.finding:<9}  {each.person.name}: {each.reason}")
    output.note(f"{found:,} to check in {opened.location}" if found else f"nothing to check in {opened.location}")
    raise typer.Exit(found > 0)


def report(
    seconds: Annotated[
        float, typer.Option("--seconds", min=1, max=86_400, help="About how long to try scans for.")
    ] = 60,
    gallery: GalleryLocation = None,
    config: ConfigFile = None,
    method: MethodName = None,
    model: ModelFile = None,
    as_json: Json = False,
) -> None:
    """Estimate how often strangers get in and the enrolled are refused, and say who should enrol again."""
    from depthgate_daemon.gallery.dates import on_the_clock

    with open_gallery(config, gallery, method, model) as opened, output.progress() as progress:
        found = opened.report(seconds, progress)
    if as_json:
        output.emit({"type": "report", **asdict(found)})
        return
    output.say(f"From the stored scans of {found.sampled:,} of {found.people:,} people, with 95% intervals:")
    output.say(f"  strangers let in       {_in_words(found.strangers_let_in)}; the limit is {found.stranger_limit:.2%}")
    output.say(f"  refused without a card {_in_words(found.refused)}")
    output.say(f"  refused with a card    {_in_words(found.refused_with_card)}")
    for sensor in found.sensors:
        scale = "not known yet" if sensor.scale_error is None else f"{sensor.scale_error:+.1%}, which is corrected"
        since = on_the_clock(sensor.since, opened.config.time_zone)[:10]
        output.say(f"At sensor {sensor.name}, from the event log since {since}:")
        output.say(f"  refused without a card {_in_words(sensor.refused_without_card)}")
        output.say(f"  refused with a card    {_in_words(sensor.refused_with_card)}")
        output.say(f"  scale error            {scale}")
    if not found.sensors:
        output.say("The event log has no decision of a live sensor.")
    output.say(f"{len(found.enrol_again):,} should enrol again{':' if found.enrol_again else '.'}")
    for each in found.enrol_again[:MOST_LISTED]:
        output.say(f"  {each.person}: {'; '.join(each.reasons)}")
    if len(found.enrol_again) > MOST_LISTED:
        output.say("  --json lists them all")
    for caveat in found.caveats:
        output.say(caveat)


def _in_words(rate: "Rate | None") -> str:
    if rate is None:
        return "no trials"
    return f"{rate.rate:.2%} ({rate.low:.2%} to {rate.high:.2%}), {rate.count:,} of {rate.trials:,}"
