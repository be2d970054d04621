"""Gradient descent on a GPU if there is one, and a trained net as the arrays of a model file."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from depthgate.arrays import Array, Arrays
from depthgate.default.training.nets import Batch
from depthgate.errors import ModelError

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def descend(
    net: Any, examples: Arrays, steps: int, batch_size: int, rate: float, report: Callable[[int, int], None]
) -> float:
    """Lower `net.loss` on random batches. Gives the mean loss of the last tenth of the steps."""
    held: Batch = {name: torch.from_numpy(values).to(DEVICE) for name, values in examples.items()}
    count = len(next(iter(held.values())))
    net.to(DEVICE, memory_format=torch.channels_last).train()
    kernels = [p for p in net.parameters() if p.ndim == 4]
    groups: list[dict[str, Any]] = [
        {"params": kernels, "weight_decay": 0.05},
        {"params": [p for p in net.parameters() if p.ndim != 4]},
    ]
    optimiser = torch.optim.AdamW(groups, rate, weight_decay=0, fused=DEVICE.type == "cuda")
    losses = torch.zeros(steps, device=DEVICE)
    for step in range(steps):
        for group in optimiser.param_groups:
            group["lr"] = rate * min((step + 1) / (0.05 * steps), 1) * (1 - step / steps)
        chosen = torch.randint(count, (batch_size,), device=DEVICE)
        loss = net.loss({name: values[chosen] for name, values in held.items()})
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(net.parameters(), 2.0)
        optimiser.step()
        losses[step] = loss.detach()
        report(step + 1, steps)
    net.cpu().eval()
    if not losses.isfinite().all():
        raise ModelError("training diverged; try another seed")
    return float(losses[-max(steps // 10, 1) :].mean())


def to_onnx(net: Any) -> Array:
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # the tracing exporter is deprecated, but it records no source paths
        example, axes = torch.zeros(1, *net.input_shape), {"image": [0]} if getattr(net, "batched", False) else None
        torch.onnx.export(net, (example,), file, input_names=["image"], dynamic_axes=axes, dynamo=False)  # type: ignore[arg-type]
    return np.frombuffer(file.getvalue(), np.uint8)
