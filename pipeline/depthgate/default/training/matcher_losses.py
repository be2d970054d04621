"""The matcher's two lessons: first how a person's scans vary, then how to tell that person from a look-alike.

Either alone does worse. The first spends its effort on predicting noise. The second has one bit to learn from in each
pair of scans, too little to start from nothing.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from depthgate.default.matching.likelihood import IDENTITIES, LOOK_ALIKE_VARIANCE
from depthgate.default.training.families import ENROLMENT, EXPRESSIVE, TRUE_SHAPE
from depthgate.default.training.matcher_net import RIGID, MatcherNet
from depthgate.default.training.nets import Batch, mirror_half

_FALSE_ACCEPT_COST = 12.0


def _cholesky(matrices: Tensor) -> Tensor:
    return torch.linalg.cholesky_ex(matrices)[0]


def _factor(rows: Tensor, prior: Tensor) -> Tensor:
    return _cholesky((rows.mT @ rows).double() + functional.pad(prior, (0, 1), value=1).diag_embed())


def _log_root_determinant(factor: Tensor) -> Tensor:
    return factor.diagonal(0, -2, -1).log().sum(-1)


class Variation(nn.Module):
    """Minus the log likelihood, for each block, of how a person's scans differ from their true shape."""

    def __init__(self, net: MatcherNet) -> None:
        super().__init__()
        self.net = net

    def loss(self, batch: Batch) -> Tensor:
        scans, net = mirror_half(batch, "blocks")["blocks"], self.net
        blocks = scans[:, ENROLMENT:].flatten(0, 1)
        true = scans[:, TRUE_SHAPE, None].expand_as(scans[:, ENROLMENT:]).flatten(0, 1)
        (log_root, log_prior), seen = net.trust(blocks), net.seen(blocks, 0.2) * net.seen(true, 0.7)
        factor = _factor(net.rows(blocks, net.depth(true)) * (log_root.exp() * seen)[..., None], log_prior.exp())
        each = factor[:, -1, -1].square() / 2 + _log_root_determinant(factor[:, :-1, :-1]) - log_prior.sum(1) / 2
        return ((each.sum() - (log_root * seen).sum()) / seen.sum().clamp(min=1)).float()


class Discrimination(nn.Module):
    """How badly the score picks a person out of their family, and tells them from the rest of it by a threshold."""

    def __init__(self, net: MatcherNet, after_variation: bool) -> None:
        super().__init__()
        self.net, self.scale = net, nn.Parameter(torch.tensor([-0.1, 0.0, 0.0]))
        if after_variation:
            with torch.no_grad():
                net.priors.bias[:RIGID] -= 3  # a covered face's pose is further out than the first lesson expects

    def train(self, mode: bool = True) -> "Discrimination":
        """The net's batch statistics stay as they are: a few families are no fair sample of sensors."""
        return super().train(False)

    def loss(self, batch: Batch) -> Tensor:
        blocks = mirror_half(batch, "blocks")["blocks"]
        rows, prior = self.net(blocks[:, :, ENROLMENT:].flatten(0, 2))
        factor, own, scale = (
            _factor(rows, prior),
            slice(-1 - IDENTITIES, -1),
            prior[:, -IDENTITIES:].double().diag_embed(),
        )
        coupling = torch.linalg.solve_triangular(factor[:, own, own], scale, upper=False)
        shape = blocks[:, :, ENROLMENT:].shape[:3]
        precision = (scale - coupling.mT @ coupling).unflatten(0, shape)
        pull = (coupling.mT @ factor[:, -1, own, None])[..., 0].unflatten(0, shape)

        seen = blocks[:, :, :, 3].sum((-1, -2)) / len(self.net.inside)
        enrolled, found = seen[:, :, ENROLMENT] > 0.55, seen[:, :, EXPRESSIVE:] > 0.08
        covariance = torch.linalg.inv_ex(precision[:, :, 0] + torch.eye(IDENTITIES, device=blocks.device))[0]
        means = (covariance @ pull[:, :, 0, :, None])[..., 0]
        share = (enrolled + 1e-6) / (enrolled + 1e-6).sum(1, keepdim=True)
        variance = (covariance.diagonal(0, -2, -1) * share[..., None]).sum(1)
        probes = precision[:, :, 1:].flatten(1, 2), pull[:, :, 1:].flatten(1, 2)
        ratios = _log_likelihood(*probes, means, variance) - _log_likelihood(
            *probes, means, variance + LOOK_ALIKE_VARIANCE
        )
        log_gain, offset, slope = 10 * self.scale
        scores = log_gain.exp() * ratios.unflatten(1, (shape[1], -1))

        usable = found[..., None] & enrolled[:, None, None, :]
        own_template = torch.eye(shape[1], dtype=torch.bool, device=blocks.device)[:, None, :]
        genuine, impostor = usable & own_template, usable & ~own_template
        logits = scores + offset + slope * (batch["spread"] / 0.5).log()[:, None, None, None]
        ranking = -scores.masked_fill(~usable, -1e4).log_softmax(-1)
        rejects = ((functional.softplus(-logits) + ranking) * genuine).sum() / genuine.sum().clamp(min=1)
        accepts = (functional.softplus(logits) * impostor).sum() / impostor.sum().clamp(min=1)
        return (rejects + _FALSE_ACCEPT_COST * accepts).float()


def _log_likelihood(precision: Tensor, pull: Tensor, means: Tensor, variance: Tensor) -> Tensor:
    """Of each probe, up to a constant, if its identity is normal about each mean: families x probes x templates."""
    factor, scaled = _cholesky(precision + (1 / variance).diag_embed()[:, None]), means / variance[:, None]
    whitened = torch.linalg.solve_triangular(factor, scaled.mT[:, None] + pull[..., None], upper=False)
    fit = whitened.square().sum(-2) - (scaled * means).sum(-1)[:, None]
    return fit / 2 - _log_root_determinant(factor)[..., None] - variance.log().sum(-1)[:, None, None] / 2
