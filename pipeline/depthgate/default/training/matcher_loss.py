"""The matcher's lesson: to make the right person as much likelier than their kin as a visit allows.

That log likelihood ratio is a lower bound on what the frames tell of identity, so the net gains nothing by false
confidence. It is also what the decision rule needs to be large.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from depthgate.default.matching.likelihood import IDENTITIES, NEARLY_FLAT
from depthgate.default.training.matcher_net import MatcherNet
from depthgate.default.training.nets import Batch, mirror_half

_KIN_SPREADS = (0.05, 0.5)
_WIDENINGS = {1.0: 0.8, 2.5: 0.2}
"""Of the covariance, each with its chance: not every bad view can be told from its looks."""
_TEMPLATE_VARIANCE = 0.005
_PLENTY = 15.0
"""A ratio above this opens a door, so more counts ever less."""


class Information(nn.Module):
    """Of a visit's first frame alone, and of all its frames fused."""

    def __init__(self, net: MatcherNet) -> None:
        super().__init__()
        self.net, self.log_effective_frames = net, nn.Parameter(torch.tensor(0.3))

    def loss(self, batch: Batch) -> Tensor:
        return -torch.asinh(self.ratios(mirror_half(batch, "blocks", "true_mm")) / _PLENTY).mean()

    def ratios(self, batch: Batch) -> Tensor:
        blocks, true = batch["blocks"], self.net.true_identity(batch["true_mm"]).repeat(2, 1)
        each = _likelihood(*self.net(blocks.flatten(0, 1))).unflatten(0, blocks.shape[:2])
        both = torch.cat([each[:, 0], each.mean(1) * self.log_effective_frames.exp()])
        identity = torch.eye(IDENTITIES, dtype=both.dtype, device=both.device)
        root = torch.linalg.solve_triangular(_cholesky(both[:, :-1] + NEARLY_FLAT * identity), identity, upper=False)
        mean = (both[:, -1:] @ (covariance := root.mT @ root))[:, 0]
        spread = torch.empty_like(true[:, :1]).uniform_(*map(math.log, _KIN_SPREADS)).exp()
        centre = (1 - spread) * true + (spread * (1 - spread)).sqrt() * torch.randn_like(true)
        return _log_density(mean - true, covariance, 0 * spread) - _log_density(mean - centre, covariance, spread)


def _cholesky(matrices: Tensor) -> Tensor:
    return torch.linalg.cholesky_ex(matrices)[0]


def _likelihood(rows: Tensor, prior: Tensor) -> Tensor:
    """`A`, as `LikelihoodMatcher` has it, with `b` as one more row."""
    factor = _cholesky((rows.mT @ rows).double() + functional.pad(prior, (0, 1), value=1).diag_embed())
    shown, firmness = slice(-1 - IDENTITIES, -1), prior[:, -IDENTITIES:].double().diag_embed()
    coupling = torch.linalg.solve_triangular(factor[:, shown, shown], firmness, upper=False)
    return torch.cat([firmness - coupling.mT @ coupling, factor[:, -1:, shown] @ coupling], 1)


def _log_density(difference: Tensor, covariance: Tensor, spread: Tensor) -> Tensor:
    added, each = (spread + _TEMPLATE_VARIANCE).expand_as(difference).diag_embed(), []
    for widening, chance in _WIDENINGS.items():
        factor = _cholesky(widening * covariance + added)
        squares = torch.linalg.solve_triangular(factor, difference[..., None], upper=False).square().sum((1, 2))
        each.append(math.log(chance) - squares / 2 - factor.diagonal(0, 1, 2).log().sum(1))
    return torch.stack(each).logsumexp(0)
