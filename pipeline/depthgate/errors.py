"""Errors whose message is meant for the user: it names the cause and, where there is one, the fix."""


class DepthgateError(Exception):
    """Base of every error that depthgate raises on purpose."""


class InputError(DepthgateError):
    """A scan, dataset or setting cannot be used."""


class ModelError(DepthgateError):
    """A method or its model file cannot be loaded or trained."""


class EnrolmentError(DepthgateError):
    """The scans offered for a person are not good enough to enrol."""
