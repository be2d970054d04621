"""Five-frame approaches by six real people, three of them enrolled, for every choice of the three.

python benchmarks/approaches_real.py FOLDER [MODEL]

FOLDER holds person1 to person6, each with frames 00.png to 53.png, of which 24 to 29 are frontal and are enrolled.
"""

import sys
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np

from depthgate import Recogniser, load_method
from depthgate.decision import decide
from depthgate_adapters.formats import read_frame

ENROLLED = range(24, 30)


def main(folder: Path, model: Path | None = None) -> None:
    recogniser, rng = Recogniser(load_method("default", model)), np.random.default_rng(0)
    matcher, templates, approaches = recogniser.method.matcher, {}, []
    for person in sorted(path.name for path in folder.glob("person*")):
        frames = [read_frame(path) for path in sorted((folder / person).glob("*.png"))]
        templates[person] = recogniser.prepare(frames[i] for i in ENROLLED).template
        faces = [recogniser.observe(frame) for i, frame in enumerate(frames) if i not in ENROLLED]
        for name, order in (("in order", range(len(faces))), ("shuffled", rng.permutation(len(faces)))):
            for first in range(0, len(faces) - 4, 5):
                evidence = None
                for face in filter(None, (faces[i] for i in order[first : first + 5])):
                    evidence = recogniser.add_evidence(evidence, face)[0]
                approaches.append((name, person, evidence))
    tally = Counter()
    for three in combinations(templates, 3):
        index = matcher.index([templates[person] for person in three])
        for name, person, evidence in approaches:
            named = decide(matcher.score(evidence, index), three, recogniser.stranger_rate).person
            kind = "enrolled" if person in three else "strangers"
            tally[name, kind, "all"] += 1
            tally[name, kind, "right" if named == person else "wrong" if named else "refused"] += 1
    for name, kind in sorted({key[:2] for key in tally}):
        print(f"frames {name}, {kind}:", {key: tally[name, kind, key] for key in ("all", "right", "wrong", "refused")})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
