"""Five-frame approaches by six real people, three of them enrolled, for every choice of the three.

python benchmarks/approaches_real.py FOLDER [MODEL]

FOLDER holds person1 to person6, each with frames 00.png to 53.png, of which 24 to 29 are frontal and are enrolled.
The frames are stills, so each approach's faces are put in one place and given to the tracker at 10 a second.
"""

import sys
from collections import Counter
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np

from depthgate import Recogniser, load_method
from depthgate.tracking import track_faces
from depthgate_adapters.formats import read_frame

ENROLLED, FRAMES, FPS = range(24, 30), 5, 10


def in_place(face):
    if face is None:
        return None
    pose = face.pose.copy()
    pose[:3, 3] = 0, 0, face.pose[2, 3]
    return replace(face, pose=pose)


def main(folder: Path, model: Path | None = None) -> None:
    method, rng = load_method("default", model), np.random.default_rng(0)
    recogniser, templates, approaches = Recogniser(method), {}, []
    for person in sorted(path.name for path in folder.glob("person*")):
        frames = [read_frame(path) for path in sorted((folder / person).glob("*.png"))]
        templates[person] = recogniser.prepare(frames[i] for i in ENROLLED).template
        faces = [recogniser.observe(frame) for i, frame in enumerate(frames) if i not in ENROLLED]
        seen = [(in_place(face), face and method.matcher.describe(face)) for face in faces]
        for name, order in (("in order", range(len(seen))), ("shuffled", rng.permutation(len(seen)))):
            for first in range(0, len(seen) - FRAMES + 1, FRAMES):
                timed = [(n / FPS, *seen[i]) for n, i in enumerate(order[first : first + FRAMES])]
                approaches.append((name, person, timed))
    tally = Counter()
    for three in combinations(templates, 3):
        recogniser = Recogniser(method)
        recogniser.update({person: templates[person] for person in three})
        for name, person, timed in approaches:
            named = {decision.result.person for decision in track_faces(recogniser, timed)} - {None}
            kind = "enrolled" if person in three else "strangers"
            tally[name, kind, "all"] += 1
            tally[name, kind, "wrong" if named - {person} else "right" if named else "refused"] += 1
    for name, kind in sorted({key[:2] for key in tally}):
        print(f"frames {name}, {kind}:", {key: tally[name, kind, key] for key in ("all", "right", "wrong", "refused")})


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
