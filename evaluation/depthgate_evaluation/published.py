"""What the papers report on their own databases, in percent. None of it was measured by this project."""

from typing import NamedTuple


class Published(NamedTuple):
    figure: str
    """The key in an evaluation's summary that it corresponds to."""
    percent: float
    source: str


_REGIONAL = "Alyuz, table 7.5: regional masked projection, automatic masks"
PUBLISHED = {
    ("bosphorus", "neutral"): [Published("rank1", 100.0, _REGIONAL)],
    ("bosphorus", "expression"): [
        Published("rank1", 95.04, _REGIONAL),
        Published("rank1", 99.25, "Alyuz, table 4.5: regional Fisherfaces, 85 people"),
    ],
    ("bosphorus", "pose"): [Published("rank1", 88.15, _REGIONAL)],
    ("bosphorus", "occlusion"): [
        Published("rank1", 93.18, "Alyuz, table 7.3: regional masked projection, graph cut"),
        Published("nose_detection", 98.69, "Alyuz, table 5.1"),
    ],
    ("umb", "one-neutral"): [
        Published("rank1", 71.36, "Alyuz, table 7.3: regional masked projection, graph cut"),
        Published("rank1", 73.56, "Alyuz, table 7.3: regional masked projection, true masks"),
        Published("nose_detection", 93.90, "Alyuz, table 5.1"),
    ],
    ("umb", "all-neutral"): [
        Published("rank1", 91.8, "Krizaj et al., table 2"),
        Published("vr_at_0.1pct_far", 84.7, "Krizaj et al., table 1"),
    ],
    ("frgc", "identification"): [Published("rank1", 97.51, "Alyuz, table 4.5: regional Fisherfaces")],
    ("frgc", "all-against-all"): [Published("vr_at_0.1pct_far", 97.7, "Krizaj et al., table 2")],
}
"""By database and protocol."""
