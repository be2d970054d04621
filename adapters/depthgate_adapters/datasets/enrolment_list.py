"""A dataset as a list of people to enrol. Whoever and whatever it leaves out, it says so."""

from dataclasses import dataclass, field
from pathlib import Path

from depthgate_adapters.datasets.entries import Dataset, Entry
from depthgate_adapters.datasets.tables import DETAIL_COLUMNS, ROUNDED_NUMBER, meaning
from depthgate_adapters.datasets.walk import subfolders

MOST_LISTED = 5


@dataclass
class Enrollee:
    name: str
    scans: list[Path]
    details: dict[str, list[str]] = field(default_factory=dict)
    """For each of DETAIL_COLUMNS that their rows fill in, the different cells."""
    problem: str | None = None
    """Why they cannot be enrolled."""


def enrolment_list(dataset: Dataset) -> tuple[list[Enrollee], list[str]]:
    """The people, and a warning for each kind of thing that is passed over."""
    chosen = set(dataset.gallery())
    rows: dict[str, list[Entry]] = {}
    for entry in dataset.entries:
        rows.setdefault(entry.person, []).append(entry)
    people, without_gallery, blank = [], [], []
    for name, entries in rows.items():
        no_role = [entry.path for entry in entries if entry.role is None and entry not in chosen]
        if scans := [entry.path for entry in entries if entry in chosen]:
            people.append(_with_details(Enrollee(name, scans), entries))
            blank += [str(path) for path in no_role]
        elif no_role:
            people.append(
                Enrollee(name, no_role, problem="their role is blank, while others have one; write `gallery`")
            )
        else:
            without_gallery.append(name)
    used = {
        entry.path.relative_to(dataset.root).parts[0]
        for entry in dataset.entries
        if entry.path.is_relative_to(dataset.root)
    }
    if dataset.kind == "folders":  # reading such a folder finds its recordings, or says that it has nothing
        people += [Enrollee(folder.name, [folder]) for folder in subfolders(dataset.root) if folder.name not in used]
    columns = {column for entry in dataset.entries for column, _ in entry.other_cells if _detail(column) is None}
    passed_over = {
        "these scans have a blank role, and are left out": blank,
        "these people have no scan with the role `gallery`, and are left out": without_gallery,
        "these columns are not used": sorted(columns),
    }
    return people, [f"{what}: {_some(names)}" for what, names in passed_over.items() if names]


def _with_details(person: Enrollee, entries: list[Entry]) -> Enrollee:
    for column, cell in (pair for entry in entries for pair in entry.other_cells):
        if (detail := _detail(column)) is not None and cell not in person.details.setdefault(detail, []):
            person.details[detail].append(cell)
    for cell in filter(ROUNDED_NUMBER.fullmatch, person.details.get("credential", ())):
        person.problem = f"the credential {cell!r} was saved as a number, which loses digits; format its column as text"
    return person


def _detail(column: str) -> str | None:
    return meaning(column, DETAIL_COLUMNS)


def _some(names: list[str]) -> str:
    rest = len(names) - MOST_LISTED
    return ", ".join(names[:MOST_LISTED]) + (f" and {rest:,} more" if rest > 0 else "")
