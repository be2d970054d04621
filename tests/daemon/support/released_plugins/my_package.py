"""The matcher of the first release's manual, as printed there."""

import numpy as np

from depthgate.stages import Scores


class MyMatcher:
    version = "1"  # change it when older templates stop being valid
    needs = frozenset({"surface", "visible"})

    def describe(self, face):
        """The evidence in one face, as named arrays."""
        return {"z": np.where(face.layers["visible"] > 0.5, face.layers["surface"], np.nan).ravel()}

    def fuse(self, earlier, later):
        """The evidence of both, or None if they cannot be of one person."""
        return {"z": np.where(np.isnan(later["z"]), earlier["z"], later["z"])}

    def enrol(self, evidence):
        """A template."""
        return evidence

    def index(self, templates):
        """The templates, in whatever form `score` wants."""
        return np.array([template["z"] for template in templates])

    def score(self, evidence, index):
        """One value for each template; higher is more alike."""
        return Scores(values=-np.nanmedian(abs(index - evidence["z"]), axis=1), surprise=np.zeros(len(index)))
