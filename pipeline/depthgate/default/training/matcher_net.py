"""The matcher as a torch module: its bases, and the net that says how far to trust each part of a scan."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from depthgate.arrays import Array
from depthgate.default.matching.blocks import INSIDE, SHAPE
from depthgate.default.matching.likelihood import IDENTITIES
from depthgate.default.training.nets import Hourglass
from depthgate.geometry.grid import CELL_MM, GRID_X_MM, GRID_Y_MM

NUISANCES, OWN = 54, 9
RIGID = 6


class MatcherNet(nn.Module):
    input_shape = SHAPE
    basis: Tensor
    """Blocks x (G, F)."""
    mean_mm: Tensor
    detail_mm2: Tensor
    kinds: Tensor
    inside: Tensor
    place_mm: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("basis", torch.zeros(int(INSIDE.sum()), NUISANCES + IDENTITIES))
        self.register_buffer("mean_mm", torch.zeros(len(self.basis)))
        self.register_buffer("detail_mm2", torch.zeros(len(self.basis)))
        self.register_buffer("inside", torch.from_numpy(np.flatnonzero(INSIDE)))
        place = np.stack([GRID_X_MM, GRID_Y_MM])[:, ::2, ::2] + CELL_MM / 2
        self.register_buffer("place_mm", torch.tensor(place, dtype=torch.float32))
        self.register_buffer(
            "kinds", torch.arange(4).repeat_interleave(torch.tensor([RIGID, OWN - RIGID, NUISANCES, IDENTITIES]))
        )
        self.prior_shift = nn.Parameter(torch.zeros(5))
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
        log_prior = priors[:, :-1] + start + 5 * self.prior_shift[self.kinds]
        return (log_root + 2 * self.prior_shift[-1]).clamp(-4, 2).flatten(1)[:, self.inside], log_prior.clamp(-4, 8)

    def own_columns(self, blocks: Tensor) -> Tensor:
        """How this face's depth changes with a small shift, turn, change of scale, blur, or bias at a slant."""
        fitted, facing, (x, y) = blocks[:, 0], blocks[:, 4], self.place_mm
        padded = functional.pad(fitted[:, None], (1, 1, 1, 1), mode="replicate")[:, 0]
        left, right, up, down = padded[:, 1:-1, :-2], padded[:, 1:-1, 2:], padded[:, :-2, 1:-1], padded[:, 2:, 1:-1]
        dx, dy = (right - left) / (4 * CELL_MM), (down - up) / (4 * CELL_MM)
        turns = [(y + dy * fitted) / 30, (x + dx * fitted) / 30, (dx * y - dy * x) / 30]
        errors = [(fitted - dx * x - dy * y) / 200, (left + right + up + down - 4 * fitted) / 15, 1 - facing]
        return torch.stack([1.5 * dx, 1.5 * dy, 2 + 0 * dx, *turns, *errors], -1).flatten(1, 2)[:, self.inside]

    def rows(self, blocks: Tensor, reference_mm: Tensor) -> Tensor:
        """A row for each block: its own columns, G, F, and its depth less the reference."""
        shared = self.basis[None].expand(len(blocks), -1, -1)
        return torch.cat([self.own_columns(blocks), shared, (self.depth(blocks) - reference_mm)[..., None]], -1)

    def forward(self, blocks: Tensor) -> tuple[Tensor, Tensor]:
        """Weighted rows, and the precision of each nuisance. Detail that F cannot hold counts as more noise."""
        log_root, log_prior = self.trust(blocks)
        root = ((-2 * log_root).exp() + 2 * self.detail_mm2).rsqrt() * self.seen(blocks, 0.2)
        return self.rows(blocks, self.mean_mm) * root[..., None], log_prior.exp()

    def depth(self, blocks: Tensor) -> Tensor:
        return (blocks[:, 0] + blocks[:, 1]).flatten(1)[:, self.inside]

    def seen(self, blocks: Tensor, least: float) -> Tensor:
        return (blocks[:, 3].flatten(1)[:, self.inside] > least).float()

    @torch.no_grad()
    def estimate(self, pairs: Array) -> None:
        """The bases, in closed form, from a flawless neutral scan and a flawless expressive one of each person."""
        data = torch.from_numpy(pairs[(pairs[:, :, 3].sum((-1, -2)) > 0.6 * INSIDE.sum()).all(1)]).float()
        neutral, expressive = torch.cat([data, data.flip(-1)]).unbind(1)
        faces, others = self.depth(neutral), self.depth(expressive)
        seen = ((neutral[:, 3] * expressive[:, 3]).flatten(1)[:, self.inside] > 0.5).float()
        motions, change = self.own_columns(neutral)[..., :RIGID], (others - faces) * seen
        left = change * 0
        for _ in range(3):  # take out what is only misalignment
            weighted = motions.mT * (seen / (1 + left**2))[:, None]
            moved = motions @ torch.linalg.solve(weighted @ motions + torch.eye(RIGID), weighted @ change[..., None])
            left = (change - moved[..., 0]) * seen
        mean, calm = faces.mean(0), 1 / (left.square().mean(0).sqrt() + 0.5)

        def modes(samples: Tensor, count: int) -> Tensor:
            values, vectors = torch.linalg.eigh((samples * calm).T @ (samples * calm) / len(samples))
            return (vectors * values.clamp(min=1e-3).sqrt())[:, -count:].flip(1) / calm[:, None]

        identity = modes(faces - mean, IDENTITIES)
        self.basis[:], self.mean_mm[:] = torch.cat([modes(left, NUISANCES), identity], 1), mean
        self.detail_mm2[:] = (faces.var(0) - identity.square().sum(1)).clamp(min=0.01)
        self.block_bias.view(-1)[self.inside] = calm.log() / 2
