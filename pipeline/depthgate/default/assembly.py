"""The stages before matching, put together from a model's parts, for recognition and training alike."""

from depthgate.arrays import Arrays
from depthgate.default.occlusion.inspector import Inspector
from depthgate.default.registration.finder import Finder
from depthgate.default.registration.learned import LearnedRegistration
from depthgate.default.registration.shape_fit import ShapeModel
from depthgate.default.registration.sieve import Sieve


def early_stages(parts: dict[str, Arrays]) -> tuple[LearnedRegistration, Inspector]:
    inspector = Inspector(parts["inspector"]["onnx"])
    sieve, finder = Sieve(parts["sieve"]["onnx"]), Finder(parts["finder"]["onnx"])
    return LearnedRegistration(sieve, finder, ShapeModel(parts["shape"]), inspector), inspector
