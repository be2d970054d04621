"""The routes for people, the staff list and operators."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.concurrency import run_in_threadpool

from depthgate.errors import InputError
from depthgate_daemon.broker.control import Control
from depthgate_daemon.gallery.dates import DateOrder
from depthgate_daemon.gallery.people import Details, Person, Standing
from depthgate_daemon.gallery.search import Directory
from depthgate_daemon.gallery.staff_csv import read_staff_list, write_staff_list
from depthgate_daemon.gallery.staff_import import ImportReport, import_staff
from depthgate_daemon.records import Record
from depthgate_daemon.web import bodies
from depthgate_daemon.web.caller import Caller, Text
from depthgate_daemon.web.operators import add_operator, note_revoked
from depthgate_daemon.web.tokens import Operator, Tokens

PEOPLE_PAGE = 1000
CSV: dict[str, Any] = {"content": {"text/csv": {}}}


def add_people(api: APIRouter, control: Control, directory: Directory) -> None:
    def record(person: Person) -> Record:
        return control.store.records([person], control.config.method)[0]

    def in_force(person: Person) -> Record:
        control.catch_up(person.change)
        return record(person)

    @api.get("/people", response_model=list[bodies.PersonRecord])
    def people(
        response: Response,
        search: Text = None,
        standing: Standing | None = None,
        offset: Annotated[int, Query(ge=0, le=1 << 53)] = 0,
        limit: Annotated[int, Query(ge=1, le=PEOPLE_PAGE)] = PEOPLE_PAGE,
    ) -> Any:
        """A page of those whose name, card and reference hold the words of `search`. X-Total-Count counts all."""
        found = directory.present(search)
        if standing:
            found = [each for each in found if each.person.standing == standing]
        response.headers["X-Total-Count"] = str(len(found))
        return control.store.records([each.person for each in found[offset : offset + limit]], control.config.method)

    @api.post("/people", response_model=bodies.PersonRecord, status_code=201)
    def add(new: bodies.NewPerson, actor: Caller) -> Any:
        """Add a person whose face will be enrolled later."""
        return in_force(control.store.acting(actor).add(new.name, Details(**new.model_dump())))

    @api.get("/people/{id}", response_model=bodies.PersonRecord)
    def person(id: str) -> Any:
        return record(control.store.get(id))

    @api.patch("/people/{id}", response_model=bodies.PersonRecord)
    def amend(id: str, amendment: bodies.Amendment, actor: Caller) -> Any:
        given: dict[str, Any] = amendment.model_dump(exclude_unset=True)
        given |= {field: "" for field in given if given[field] is None}
        return in_force(control.store.acting(actor).amend(id, Details(**given)))

    @api.delete("/people/{id}", status_code=204)
    def remove(id: str, actor: Caller) -> None:
        """Erase the person. It cannot be undone."""
        control.store.acting(actor).remove(id)
        control.catch_up()

    @api.delete("/people/{id}/grown-scans", response_model=bodies.PersonRecord)
    def drop_grown_scans(id: str, actor: Caller) -> Any:
        """Remove the scans that came from their entries. Those of their enrolment stay."""
        return in_force(control.store.acting(actor).drop_grown_scans(id))


def add_staff_list(api: APIRouter, control: Control, directory: Directory) -> None:
    @api.get("/people.csv", response_class=Response, responses={200: CSV})
    def export_staff_list() -> Response:
        text = write_staff_list((each.person for each in directory.present()), control.store.zone)
        headers = {"Content-Disposition": 'attachment; filename="depthgate-staff.csv"'}
        return Response(text, media_type="text/csv", headers=headers)

    @api.post("/people.csv", openapi_extra={"requestBody": CSV})
    async def import_staff_list(
        request: Request, actor: Caller, dry_run: bool = False, dates: DateOrder | None = None
    ) -> ImportReport:
        """The body is the file. Rows with errors are left out, and the others apply."""

        def run(text: str) -> ImportReport:
            staff = read_staff_list(text, dates, control.store.zone)
            report = import_staff(control.store.acting(actor), staff, dry_run=dry_run)
            control.catch_up()
            return report

        try:
            text = (await request.body()).decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise InputError(f"byte {error.start} is not UTF-8; save the file as CSV UTF-8") from None
        return await run_in_threadpool(run, text)


def add_operators(api: APIRouter, control: Control, tokens: Tokens) -> None:
    @api.get("/operators")
    def operators() -> list[Operator]:
        """Whoever has a token."""
        return tokens.operators()

    @api.post("/operators", status_code=201)
    def issue(new: bodies.NewOperator, actor: Caller) -> bodies.IssuedToken:
        operator, secret = add_operator(tokens, control.store.acting(actor), new.name, new.role, new.sensor)
        return bodies.IssuedToken(**operator.model_dump(), token=secret)

    @api.delete("/operators/{name:path}", status_code=204)
    def revoke(name: str, actor: Caller) -> None:
        note_revoked(control.store.acting(actor), tokens.revoke(name))
