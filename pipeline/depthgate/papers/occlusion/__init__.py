"""Stage two: the thesis's occlusion detectors."""
