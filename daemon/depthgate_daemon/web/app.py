"""The routes. docs/reference/http-api.md describes them."""

import asyncio
import threading
import time
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, StreamingResponse
from fastapi.security import HTTPAuthorizationCredentials
from starlette.types import ASGIApp

from depthgate.errors import DepthgateError, InputError
from depthgate_daemon.broker.control import Control
from depthgate_daemon.broker.enrolment import EnrolmentService, EnrolmentState
from depthgate_daemon.errors import Conflict, NotFound, TooManyAttempts
from depthgate_daemon.gallery import history
from depthgate_daemon.gallery.dates import zone_name
from depthgate_daemon.gallery.enrolment import EnrolmentRequest
from depthgate_daemon.gallery.people import Details
from depthgate_daemon.gallery.search import Directory
from depthgate_daemon.records import Record
from depthgate_daemon.web import bodies
from depthgate_daemon.web.caller import BEARER, Caller, Holder, Text
from depthgate_daemon.web.guard import Guard, problem
from depthgate_daemon.web.live_view import WIDEST_PX, picture
from depthgate_daemon.web.people_routes import add_operators, add_people, add_staff_list
from depthgate_daemon.web.report_routes import add_audit, add_report
from depthgate_daemon.web.screen import SCREEN_PAGE, add_screen
from depthgate_daemon.web.tokens import Tokens

CONSOLE = Path(__file__).with_name("console")
MEDIA_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
STATUSES = {NotFound: 404, Conflict: 409, InputError: 422, TooManyAttempts: 429}
POLL_S = 0.1
LONGEST_AWAITED_S = 60

Seq = Annotated[int | None, Query(ge=0, le=1 << 53)]


def make_app(control: Control, tokens: Tokens, enrolments: EnrolmentService) -> ASGIApp:
    app = FastAPI(
        title="depthgate",
        version=version("depthgate"),
        description="Every route needs a token. A viewer's serves for GET, and a card reader's for verifications.",
        openapi_url="/api/openapi.json",
        docs_url=None,  # FastAPI's own pages load scripts from outside
        redoc_url=None,
    )
    api = APIRouter(prefix="/api", dependencies=[Depends(BEARER)])
    directory = Directory(control.people, control.store.former)
    threading.Thread(target=_prepare, args=[directory], name="directory", daemon=True).start()
    _add_sensors(api, control)
    add_people(api, control, directory)
    add_staff_list(api, control, directory)
    add_operators(api, control, tokens)
    _add_enrolments(api, enrolments, tokens)
    _add_events(api, control, directory)
    add_report(api, control)
    add_audit(api, control)
    add_screen(api, control)
    app.include_router(api)
    pages = {
        f"/{file.name}": file for file in (*CONSOLE.iterdir(), *SCREEN_PAGE.iterdir()) if file.suffix in MEDIA_TYPES
    }
    pages["/"] = pages["/index.html"]

    def page(request: Request) -> Response:
        file = pages[request.scope["path"]]
        return FileResponse(file, media_type=MEDIA_TYPES[file.suffix])

    for path in pages:
        app.add_route(path, page, include_in_schema=False)

    @app.exception_handler(DepthgateError)
    def explain(_request: Request, error: DepthgateError) -> Response:
        response = problem(STATUSES.get(type(error), 503), str(error))
        if isinstance(error, TooManyAttempts):
            response.headers["Retry-After"] = str(error.retry_after_s)
        return response

    @app.exception_handler(RequestValidationError)
    def name_the_field(_request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return problem(422, f"{'.'.join(map(str, first['loc']))}: {first['msg'].removeprefix('Value error, ')}")

    return Guard(app, tokens, pages)


def _prepare(directory: Directory) -> None:
    """So that the first search finds it ready. A fault of the gallery's is left for a request to tell of."""
    with suppress(DepthgateError):
        directory.former()


def _add_sensors(api: APIRouter, control: Control) -> None:
    @api.get("/status", response_model=bodies.Status)
    def status(holder: Holder) -> Any:
        """The daemon's health, and what each live sensor sees now."""
        clock = {
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "time_zone": zone_name(control.store.zone),
        }
        return control.status() | {"role": holder.role, "operator": holder.name} | clock

    @api.put("/sensors/{name}/awaiting-enrolment", status_code=204)
    def await_enrolment(name: str, seconds: Annotated[float, Query(ge=0, le=LONGEST_AWAITED_S)]) -> None:
        """An operator is about to enrol whoever is there. For this long, a face that is not enrolled is not refused."""
        control.await_enrolment(name, seconds)

    @api.get("/sensors/{name}/view", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
    def view(name: str, width: Annotated[int, Query(ge=64, le=WIDEST_PX)] = WIDEST_PX) -> Response:
        """The sensor's last frame, shaded, with the occlusion mask over it. Its longer side is at most `width`.

        X-Face says if it has a face, and X-Decision gives the id of the decision about that face, if there is one yet.
        """
        if (seen := control.view(name)) is None:
            raise NotFound(f"sensor {name} has sent no frame")
        headers = {"X-Face": "true" if seen.face else "false", "X-Decision": seen.decision or ""}
        return Response(picture(seen.frame, seen.face, width), headers=headers, media_type="image/jpeg")

    @api.post("/verifications", status_code=202)
    def verify(card: bodies.Card, holder: Holder) -> bodies.Verification:
        """Card plus face: the sensor's next decision is 1:1 against this person."""
        if holder.sensor not in (None, unicodedata.normalize("NFC", card.sensor)):
            raise HTTPException(403, f"this card reader is for sensor {holder.sensor}")
        try:
            store = control.store
            person = store.find(credential=card.credential) if card.person is None else store.get(card.person)
        except NotFound:
            person = None
        if person is None:
            control.refuse_unknown_card(card.sensor)
        name = person.name if holder.role == "admin" else None
        return bodies.Verification(request=control.verify(card.sensor, person), sensor=card.sensor, claimed=name)


def _add_enrolments(api: APIRouter, enrolments: EnrolmentService, tokens: Tokens) -> None:
    @api.post("/enrolments", status_code=202)
    def enrol(
        wanted: bodies.NewEnrolment, actor: Caller, bearer: Annotated[HTTPAuthorizationCredentials, Depends(BEARER)]
    ) -> EnrolmentState:
        """Begin to enrol whoever is at the sensor. Ask for the enrolment until it is `enrolled` or `refused`."""

        def authorised() -> bool:
            return tokens.holder_of(bearer.credentials.strip()) is not None

        details = Details(None, wanted.credential, wanted.consent, wanted.expires, wanted.reference, wanted.starts)
        request = EnrolmentRequest(wanted.name, details, wanted.replace, wanted.allow_duplicate, wanted.same_person)
        return enrolments.begin(request, wanted.sensor, actor, attended=wanted.attended, authorised=authorised)

    @api.get("/enrolments/{id}")
    def enrolment(id: str) -> EnrolmentState:
        return enrolments.state(id)

    @api.delete("/enrolments/{id}", status_code=204)
    def cancel(id: str) -> None:
        enrolments.cancel(id)


def _add_events(api: APIRouter, control: Control, directory: Directory) -> None:
    def chosen(
        after: Seq = None,
        before: Seq = None,
        search: Text = None,
        type: Text = None,
        outcome: Text = None,
        since: Text = None,
        until: Text = None,
        source: Text = None,
        refusals: bool = False,
        at_sensors: bool = False,
        daily_from: Text = None,
        daily_until: Text = None,
    ) -> history.Query:
        return history.Query(
            after, before, search, type, outcome, since, until, source, refusals, at_sensors, daily_from, daily_until
        )

    def read(query: history.Query, limit: int) -> list[Record]:
        return history.read_page(control.store, query, limit, directory)

    @api.get("/events", response_model=bodies.ENTRIES, response_model_exclude_unset=True)
    async def events(
        query: Annotated[history.Query, Depends(chosen)],
        limit: Annotated[int, Query(ge=1, le=history.PAGE)] = 100,
        wait_s: Annotated[float, Query(ge=0, le=60)] = 0,
    ) -> Any:
        """The event log: newest first or, with `after`, oldest first. With `wait_s`, it waits for an entry."""
        deadline_s, searched = time.monotonic() + wait_s, -1
        while True:
            newest = await run_in_threadpool(history.newest, control.store)
            page = [] if newest == searched else await run_in_threadpool(read, query, limit)
            if page or time.monotonic() >= deadline_s:
                return page
            searched = newest
            await asyncio.sleep(POLL_S)

    @api.get("/events/sensors")
    def logged_sensors() -> list[str]:
        """Each sensor that has an entry."""
        return history.sensors(control.store)

    @api.get("/events.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
    def export(query: Annotated[history.Query, Depends(chosen)]) -> Response:
        """Every entry that fits, oldest first."""
        read(query, 1)  # a bad query is told before the answer has begun
        lines = history.as_csv(history.read_all(control.store, query, directory), control.store.zone)
        headers = {"Content-Disposition": 'attachment; filename="depthgate-events.csv"'}
        return StreamingResponse(lines, media_type="text/csv", headers=headers)
