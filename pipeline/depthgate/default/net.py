"""Running the small neural nets that a model holds as ONNX bytes."""

import os

from depthgate.arrays import Array

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import, which otherwise writes a device identifier

import onnxruntime


class Net:
    """One image in, its outputs out, on one thread."""

    def __init__(self, onnx: Array) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(onnx.tobytes(), options, providers=["CPUExecutionProvider"])

    def __call__(self, image: Array) -> list[Array]:
        return [output[0] for output in self.batch(image[None])]

    def batch(self, images: Array) -> list[Array]:
        return self._session.run(None, {"image": images})
