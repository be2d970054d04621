"""A dataset is a list of labelled scan files, none of them read until it is needed."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from depthgate.scan import Scan, Truth
from depthgate_adapters.datasets.truth import read_landmarks, read_mask
from depthgate_adapters.formats import read_scan

ROLES = ("train", "gallery", "probe")


@dataclass(frozen=True)
class Entry:
    path: Path
    person: str
    role: str | None = None
    """One of ROLES, or None if the dataset does not say."""
    condition: str = ""
    session: str = ""
    """The capture session or season, such as FRGC's Fall2003."""
    landmarks: Path | None = None
    mask: Path | None = None
    """An image on the scan's own pixels or grid that is not zero where the face is covered."""
    occluded: float | None = None
    nose_px: tuple[float, float] | None = None
    """The nose tip's column and row in a depth image."""
    other_cells: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    """A manifest's filled cells that are not about the scan, each with its column, such as a person's credential."""

    def load(self) -> Scan:
        scan = read_scan(self.path)
        truth = Truth(
            landmarks_mm={} if self.landmarks is None else read_landmarks(self.landmarks, scan),
            occluder=None if self.mask is None else read_mask(self.mask, scan),
            occluded=self.occluded,
        )
        return Scan(scan.frame, self.person, self.role or "probe", self.condition, truth)


@dataclass(frozen=True)
class Dataset:
    kind: str
    """`manifest`, `folders`, `pattern`, `bosphorus`, `frgc` or `umb`."""
    root: Path
    entries: list[Entry]
    """A person's scans are in the order in which they were taken, as far as the names tell."""

    def gallery(self) -> list[Entry]:
        """What to enrol: the gallery entries or, if no entry has a role, every entry."""
        if all(entry.role is None for entry in self.entries):
            return list(self.entries)
        return [entry for entry in self.entries if entry.role == "gallery"]

    def split(self) -> tuple[list[Entry], list[Entry]]:
        """Gallery and probes, for an evaluation. Without gallery entries, each person's first scan is one."""
        gallery = [entry for entry in self.entries if entry.role == "gallery"]
        if not gallery:
            firsts = {entry.person: entry for entry in reversed(self.entries) if entry.role is None}
            gallery = list(firsts.values())[::-1]
        enrolled = set(gallery)
        return gallery, [entry for entry in self.entries if entry.role != "train" and entry not in enrolled]

    def summary(self) -> str:
        """The counts, to show before working: a misread naming scheme is plain from them."""
        people = len({entry.person for entry in self.entries})
        parts = [f"{self.kind}: {people:,} {'person' if people == 1 else 'people'}, {len(self.entries):,} scans"]
        for title, values in (
            ("roles", [entry.role for entry in self.entries]),
            ("conditions", [entry.condition for entry in self.entries]),
        ):
            if counts := Counter(filter(None, values)):
                shown = [f"{name} {count:,}" for name, count in counts.most_common(12)]
                rest = f" and {len(counts) - len(shown)} more" if len(counts) > len(shown) else ""
                parts.append(f"{title}: {', '.join(shown)}{rest}")
        return "; ".join(parts)
