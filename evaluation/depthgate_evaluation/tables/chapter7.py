"""Thesis tables 7.1 to 7.5: Fisherfaces on incomplete faces."""

from depthgate.papers.matching.fusion import FUSIONS
from depthgate_evaluation.figures import Table
from depthgate_evaluation.tables.experiment import MASKS, Experiment, rank1

PUBLISHED = ["Bosphorus", "UMB-DB"]
MASKED_TRAINING_PROBES = 20


def whole_face(experiment: Experiment) -> Table:
    variants = (
        ("Standard", "none", "standard", "53.3", "43.6"),
        ("Restored", "true", "restored", "83.5", "60.3"),
        ("Gappy PCA", "true", "gappy", "85.8", "66.1"),
        ("Masked projection", "true", "masked", "87.4", "69.2"),
    )
    rows = [
        [name, rank1(experiment.scored("occluded", mask, matcher=matcher, regions="1")), *theirs]
        for name, mask, matcher, *theirs in variants
    ]
    return Table("Fisherfaces on the whole face, with true masks", ["Fisherfaces", "Here", *PUBLISHED], rows)


def regional(experiment: Experiment) -> Table:
    few = f"first {MASKED_TRAINING_PROBES} probes"
    variants = (
        ("Restored, regional training", None, "restored", "regional", "93.4", "71.2"),
        ("Masked projection, regional training", None, "masked", "regional", "93.2", "73.9"),
        ("Masked projection, global training", None, "masked", "global", "93.2", "73.6"),
        (f"Masked projection, regional training, {few}", MASKED_TRAINING_PROBES, "masked", "regional", "", ""),
        (f"Masked training, {few}", MASKED_TRAINING_PROBES, "masked", "masked", "", ""),
    )
    rows = [
        [name, rank1(experiment.scored("occluded", "true", most, matcher=matcher, training=training)), *theirs]
        for name, most, matcher, training, *theirs in variants
    ]
    return Table("Fisherfaces on 40 regions, with true masks", ["Fisherfaces", "Here", *PUBLISHED], rows)


def detectors(experiment: Experiment) -> Table:
    published = (
        ("87.4, 93.2, 93.2", "69.2, 73.9, 73.6"),
        ("83.7, 93.2, 92.9", "65.3, 70.5, 68.5"),
        ("87.7, 92.9, 92.1", "66.3, 72.0, 70.7"),
        ("89.2, 92.7, 93.2", "67.6, 71.9, 71.4"),
        ("", ""),
        ("", ""),
    )
    variants: tuple[dict[str, str], ...] = ({"regions": "1"}, {"training": "regional"}, {})
    rows = [
        [MASKS[mask], *(rank1(experiment.scored("occluded", mask, None, **options)) for options in variants), *theirs]
        for mask, theirs in zip(MASKS, published, strict=True)
    ]
    rigid = (experiment.scored("occluded", "graph-cut", None, registration="adaptive", **each) for each in variants)
    rows.insert(4, ["Graph cut, after the thesis's rigid ICP", *map(rank1, rigid), *published[3]])
    headings = ["Mask", "Whole face", "Regional training", "Global training", *PUBLISHED]
    return Table("Masked projection with each detector; the last of ours is the method thesis", headings, rows)


def fusions(experiment: Experiment) -> Table:
    published = {
        "committee": ("92.7, 92.1", "74.1, 72.7"),
        "modified-committee": ("92.7, 92.1", "74.1, 72.7"),
        "product": ("93.2, 93.2", "73.9, 73.9"),
        "modified-product": ("93.4, 93.7", "75.6, 74.8"),
    }
    scored = [experiment.scored("occluded", "true", training=training) for training in ("regional", "global")]
    rows = [
        [rule.capitalize(), *(rank1(s, FUSIONS[rule]) for s in scored), *theirs] for rule, theirs in published.items()
    ]
    return Table("Fusion rules, with true masks", ["Rule", "Regional training", "Global training", *PUBLISHED], rows)


def scenarios(experiment: Experiment) -> Table:
    published = {"neutral": "100.0, 100.0", "occluded": "83.7, 92.9", "expression": "88.2, 95.0", "pose": "85.8, 88.2"}
    rows = [
        [
            subset.capitalize(),
            *(rank1(experiment.scored(subset, "graph-cut-learned", regions=n)) for n in ("1", "40")),
            theirs,
        ]
        for subset, theirs in published.items()
    ]
    return Table(
        "Masked projection with the masks of the method thesis",
        ["Probes", "Whole face", "40 regions", "Bosphorus"],
        rows,
    )
