"""`depthgate gallery rebuild` and `depthgate gallery audit`, which run the method on everyone's stored scans."""

import typer

from depthgate.errors import DepthgateError
from depthgate_daemon.cli import output
from depthgate_daemon.cli.opening import open_gallery, open_store
from depthgate_daemon.cli.options import ConfigFile, GalleryLocation, Json, MethodName, ModelFile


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
