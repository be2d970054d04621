"""The matcher as a torch module: its bases, and the net that says how far to trust each part of a scan.

It is fitted by maximum likelihood, with each sitting's identity integrated out. (A loss on match decisions has one bit
to learn from in each pair of scans, and does much worse on covered faces.)
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from depthgate.arrays import Array
from depthgate.geometry.grid import CELL_MM, GRID_X_MM, GRID_Y_MM
from depthgate.matching.blocks import INSIDE, SHAPE
from depthgate.training.default.nets import Batch, Hourglass, mirror_half

IDENTITIES, NUISANCES, OWN = 112, 54, 9
_RIGID = 6


class MatcherNet(nn.Module):
    input_shape = SHAPE
    basis: Tensor
    """Blocks x (G, F, mean)."""
    inside: Tensor
    place_mm: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("basis", torch.zeros(int(INSIDE.sum()), NUISANCES + IDENTITIES + 1))
        self.register_buffer("inside", torch.from_numpy(np.flatnonzero(INSIDE)))
        place = np.stack([GRID_X_MM, GRID_Y_MM])[:, ::2, ::2] + CELL_MM / 2
        self.register_buffer("place_mm", torch.tensor(place, dtype=torch.float32))
        self.block_bias = nn.Parameter(torch.zeros(SHAPE[1:]))
        self.body, self.blocks = Hourglass(10, (16, 32), 1), nn.Conv2d(16, 4, 1)
        self.fine = nn.Sequential(nn.Conv2d(10, 16, 1), nn.ReLU(), nn.Conv2d(16, 1, 1))
        self.summary = nn.Sequential(nn.Linear(32 * 4 + 4, 48), nn.ReLU())
        self.priors = nn.Linear(48, OWN + NUISANCES + IDENTITIES + 1)
        for last in (self.blocks, self.priors, self.fine[2]):
            for parameter in last.parameters():
                nn.init.zeros_(parameter)

    def trust(self, blocks: Tensor) -> tuple[Tensor, Tensor]:
        """The log of one over each block's noise, and the log precision of each nuisance.

        The net sees how large residuals are, but not each one: it could predict a block's error from that, and cheat.
        """
        _, residual, roughness, seen, facing, expression, pixel_mm = blocks.unbind(1)
        weight = seen.sum((1, 2), keepdim=True) + 1

        def around(image: Tensor, size: int) -> Tensor:
            return functional.avg_pool2d(image[:, None], size, 1, size // 2)[:, 0]

        size, grain = residual.abs().clamp(max=4), (residual - around(residual, 3)).abs().clamp(max=3)
        levels = [((m * seen).sum((1, 2), keepdim=True) / weight + 0.03).log() for m in (size, grain, roughness)]
        outlier = torch.tanh((residual.abs() - 3.5 * levels[0].exp()).relu() / 4)
        x, y = self.place_mm
        local = [outlier, around(size, 5), (roughness + 0.1).log() / 2, seen, facing, torch.tanh(expression / 4)]
        whole = [levels[1], pixel_mm / 2, x.abs() / 60, y / 80]
        inputs = torch.stack([*local, *(image.expand_as(seen) for image in whole)], 1)
        features, deepest = self.body(inputs)
        quarters = functional.avg_pool2d(deepest, (5, 4), (4, 3)).flatten(1)
        priors = self.priors(self.summary(torch.cat([quarters, torch.cat([*levels, weight / 500], 1)[..., 0]], 1)))
        log_root = functional.pixel_shuffle(self.blocks(features), 2)[:, 0] + self.fine(inputs)[:, 0]
        log_root = log_root + self.block_bias + priors[:, -1, None, None] - 0.5 * levels[1]
        start = torch.cat([torch.zeros(OWN + NUISANCES), torch.linspace(5, 2, IDENTITIES)]).to(blocks.device)
        return log_root.clamp(-4, 2).flatten(1)[:, self.inside], (priors[:, :-1] + start).clamp(-4, 8)

    def own_columns(self, blocks: Tensor) -> Tensor:
        """How this face's depth changes with a small shift, turn, change of scale, blur, or bias at a slant."""
        fitted, facing, (x, y) = blocks[:, 0], blocks[:, 4], self.place_mm
        padded = functional.pad(fitted[:, None], (1, 1, 1, 1), mode="replicate")[:, 0]
        left, right, up, down = padded[:, 1:-1, :-2], padded[:, 1:-1, 2:], padded[:, :-2, 1:-1], padded[:, 2:, 1:-1]
        dx, dy = (right - left) / (4 * CELL_MM), (down - up) / (4 * CELL_MM)
        turns = [(y + dy * fitted) / 30, (x + dx * fitted) / 30, (dx * y - dy * x) / 30]
        errors = [(fitted - dx * x - dy * y) / 200, (left + right + up + down - 4 * fitted) / 15, 1 - facing]
        return torch.stack([1.5 * dx, 1.5 * dy, 2 + 0 * dx, *turns, *errors], -1).flatten(1, 2)[:, self.inside]

    def rows(self, blocks: Tensor) -> tuple[Tensor, Tensor]:
        """A row for each block: its own columns, G, F, and its depth less the mean. And whether it was seen."""
        depth, seen = (image.flatten(1)[:, self.inside] for image in (blocks[:, 0] + blocks[:, 1], blocks[:, 3]))
        shared = self.basis[None, :, :-1].expand(len(blocks), -1, -1)
        rows = torch.cat([self.own_columns(blocks), shared, (depth - self.basis[:, -1])[..., None]], -1)
        return rows, (seen > 0.2).float()

    def forward(self, blocks: Tensor) -> tuple[Tensor, Tensor]:
        (log_root, log_prior), (rows, seen) = self.trust(blocks), self.rows(blocks)
        return rows * (log_root.exp() * seen)[..., None], log_prior.exp()

    def loss(self, batch: Batch) -> Tensor:
        sittings = mirror_half(batch, "blocks")["blocks"]
        blocks = sittings.flatten(0, 1)
        (log_root, log_prior), (rows, seen) = self.trust(blocks), self.rows(blocks)
        normal = ((rows.mT * ((2 * log_root).exp() * seen)[:, None]) @ rows).double()
        prior = log_prior.double().exp()
        factor = torch.linalg.cholesky_ex(normal + functional.pad(prior, (0, 1), value=1).diag_embed())[0]
        own, scale = slice(-1 - IDENTITIES, -1), prior[:, -IDENTITIES:].diag_embed()
        coupling = torch.linalg.solve_triangular(factor[:, own, own], scale, upper=False)
        diagonal = factor.diagonal(0, -2, -1)
        each = diagonal[:, -1].square() / 2 + diagonal[:, :-1].log().sum(1) - log_prior.sum(1) / 2

        def summed(values: Tensor) -> Tensor:
            return values.unflatten(0, sittings.shape[:2]).sum(1)

        unit = torch.eye(IDENTITIES, device=blocks.device)
        joint = torch.linalg.cholesky_ex(summed(scale - coupling.mT @ coupling) + unit)[0]
        pull = torch.linalg.solve_triangular(joint, summed(coupling.mT @ factor[:, -1, own, None]), upper=False)
        shared = joint.diagonal(0, -2, -1).log().sum() - pull.square().sum() / 2
        return ((each.sum() + shared - (log_root * seen).sum()) / seen.sum().clamp(min=1)).float()

    @torch.no_grad()
    def estimate(self, pairs: Array) -> None:
        """The bases, in closed form, from a flawless neutral scan and a flawless expressive one of each person."""
        data = torch.from_numpy(pairs[(pairs[:, :, 3].sum((-1, -2)) > 0.6 * INSIDE.sum()).all(1)]).float()
        neutral, expressive = torch.cat([data, data.flip(-1)]).unbind(1)
        faces, others = ((b[:, 0] + b[:, 1]).flatten(1)[:, self.inside] for b in (neutral, expressive))
        seen = ((neutral[:, 3] * expressive[:, 3]).flatten(1)[:, self.inside] > 0.5).float()
        motions, change = self.own_columns(neutral)[..., :_RIGID], (others - faces) * seen
        left = change * 0
        for _ in range(3):  # take out what is only misalignment
            weighted = motions.mT * (seen / (1 + left**2))[:, None]
            moved = motions @ torch.linalg.solve(weighted @ motions + torch.eye(_RIGID), weighted @ change[..., None])
            left = (change - moved[..., 0]) * seen
        mean, calm = faces.mean(0), 1 / (left.square().mean(0).sqrt() + 0.5)

        def modes(samples: Tensor, count: int) -> Tensor:
            values, vectors = torch.linalg.eigh((samples * calm).T @ (samples * calm) / len(samples))
            return (vectors * values.clamp(min=1e-3).sqrt())[:, -count:].flip(1) / calm[:, None]

        self.basis[:] = torch.cat([modes(left, NUISANCES), modes(faces - mean, IDENTITIES), mean[:, None]], 1)
        self.block_bias.view(-1)[self.inside] = calm.log() / 2
