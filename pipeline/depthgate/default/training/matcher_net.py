"""The matcher as a torch module: its bases, and the net that says how far to trust each part of a scan."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from depthgate.arrays import Arrays
from depthgate.default.matching.blocks import INSIDE, SHAPE
from depthgate.default.matching.likelihood import IDENTITIES
from depthgate.default.training.nets import Hourglass
from depthgate.geometry.grid import CELL_MM, GRID_X_MM, GRID_Y_MM

NUISANCES, OWN = 53, 10
RIGID = 6
_LOCAL, _WHOLE, _LEVELS = 7, 5, 4
_MOST_ESTIMATED_FROM = 15_000


class MatcherNet(nn.Module):
    input_shape = SHAPE
    identity: Tensor
    """F: blocks x identities."""
    projection: Tensor
    """From a whole, flawless surface to its identity."""
    mean_mm: Tensor
    kinds: Tensor
    inside: Tensor
    place_mm: Tensor

    def __init__(self) -> None:
        super().__init__()
        count = int(INSIDE.sum())
        self.register_buffer("identity", torch.zeros(count, IDENTITIES))
        self.register_buffer("projection", torch.zeros(count, IDENTITIES))
        self.register_buffer("mean_mm", torch.zeros(count))
        self.register_buffer("inside", torch.from_numpy(np.flatnonzero(INSIDE)))
        place = np.stack([GRID_X_MM, GRID_Y_MM])[:, ::2, ::2] + CELL_MM / 2
        self.register_buffer("place_mm", torch.tensor(place, dtype=torch.float32))
        self.register_buffer(
            "kinds", torch.arange(4).repeat_interleave(torch.tensor([RIGID, OWN - RIGID, NUISANCES, IDENTITIES]))
        )
        self.nuisance = nn.Parameter(torch.zeros(count, NUISANCES))
        """G, with each column about as long as it is high."""
        self.start = nn.Parameter(torch.zeros(OWN + NUISANCES + IDENTITIES))
        self.block_bias = nn.Parameter(torch.zeros(SHAPE[1:]))
        self.body, self.blocks = Hourglass(_LOCAL + _WHOLE, (16, 32), 1), nn.Conv2d(16, 4, 1)
        self.fine = nn.Sequential(nn.Conv2d(_LOCAL + _WHOLE, 16, 1), nn.ReLU(), nn.Conv2d(16, 1, 1))
        self.summary = nn.Sequential(nn.Linear(32 * 4 + _LEVELS + 1, 64), nn.ReLU())
        self.priors, self.shifts = nn.Linear(64, len(self.start)), nn.Linear(64, 5)
        for last in (self.blocks, self.priors, self.shifts, self.fine[2]):
            for parameter in last.parameters():
                nn.init.zeros_(parameter)

    def trust(self, blocks: Tensor) -> tuple[Tensor, Tensor]:
        """The log of one over each block's noise, and the log precision of each nuisance."""
        _, residual, roughness, seen, facing, expression, pixel_mm = blocks.unbind(1)
        weight = seen.sum((1, 2), keepdim=True) + 1
        size, grain = residual.abs().clamp(max=4), (residual - _around(residual, 3)).abs().clamp(max=3)
        measures = torch.stack([size, grain, roughness, expression.abs()], 1)
        levels = ((measures * seen[:, None]).sum((2, 3), keepdim=True) / weight[:, None] + 0.03).log()
        x, y = self.place_mm
        local = [torch.tanh(residual / 3), size / 2, _around(size, 5), seen, facing, torch.tanh(expression / 4)]
        local.append((roughness + 0.1).log() / 2)
        whole = [levels[:, 1], levels[:, 2], pixel_mm / 2, x.abs() / 60, y / 80]
        inputs = torch.stack([*local, *(image.expand_as(seen) for image in whole)], 1)
        features, deepest = self.body(inputs)
        quarters = functional.avg_pool2d(deepest, (5, 4), (4, 3)).flatten(1)
        summary = self.summary(torch.cat([quarters, levels.flatten(1), weight.flatten(1) / 500], 1))
        shifts = self.shifts(summary)
        log_root = functional.pixel_shuffle(self.blocks(features), 2)[:, 0] + self.fine(inputs)[:, 0]
        log_root = log_root + self.block_bias + shifts[:, -1, None, None] - levels[:, 1] - 1.5
        log_prior = self.priors(summary) + self.start + shifts[:, self.kinds]
        return log_root.clamp(-6, 3).flatten(1)[:, self.inside], log_prior.clamp(-5, 9)

    def own_columns(self, blocks: Tensor) -> Tensor:
        """How this face's depth changes with a small shift, turn, change of scale, blur, or bias at a slant."""
        facing, (x, y) = blocks[:, 4], self.place_mm
        depth = blocks[:, 0] + _around(blocks[:, 1].clamp(-3, 3), 3)
        padded = functional.pad(depth[:, None], (1, 1, 1, 1), mode="replicate")[:, 0]
        left, right, up, down = padded[:, 1:-1, :-2], padded[:, 1:-1, 2:], padded[:, :-2, 1:-1], padded[:, 2:, 1:-1]
        dx, dy = (right - left) / (4 * CELL_MM), (down - up) / (4 * CELL_MM)
        turns = [(y + dy * depth) / 30, (x + dx * depth) / 30, (dx * y - dy * x) / 30]
        blurs = [(left + right - 2 * depth) / 15, (up + down - 2 * depth) / 15]
        errors = [(depth - dx * x - dy * y) / 200, *blurs, 1 - facing]
        return torch.stack([1.5 * dx, 1.5 * dy, 2 + 0 * dx, *turns, *errors], -1).flatten(1, 2)[:, self.inside]

    def forward(self, blocks: Tensor) -> tuple[Tensor, Tensor]:
        """A weighted row for each block (its own columns, G, F and its depth), and the precision of each nuisance."""
        log_root, log_prior = self.trust(blocks)
        shared = torch.cat([self.nuisance, self.identity], 1)[None].expand(len(blocks), -1, -1)
        depth = self.flat(blocks[:, 0] + blocks[:, 1]) - self.mean_mm
        root = log_root.exp() * (self.flat(blocks[:, 3]) > 0.2)
        return torch.cat([self.own_columns(blocks), shared, depth[..., None]], -1) * root[..., None], log_prior.exp()

    def flat(self, images: Tensor) -> Tensor:
        return images.flatten(1)[:, self.inside]

    def true_identity(self, true_mm: Tensor) -> Tensor:
        return (self.flat(true_mm) - self.mean_mm) @ self.projection

    @torch.no_grad()
    def estimate(self, examples: Arrays) -> None:
        """The bases, in closed form. F holds the ways in which people differ most for how little their scans do."""
        whole = np.flatnonzero((examples["blocks"][:, :, 3, INSIDE].mean(axis=2) > 0.7).all(axis=1))[
            :_MOST_ESTIMATED_FROM
        ]
        visits, true = (torch.from_numpy(examples[name][whole]).float() for name in ("blocks", "true_mm"))
        blocks, faces = (torch.cat([each, each.flip(-1)]) for each in (visits.mean(1), true))
        faces = self.flat(faces)
        change = (self.flat(blocks[:, 0] + blocks[:, 1]) - faces).clamp(-8, 8)
        motions, left = self.own_columns(blocks)[..., :RIGID], change * 0
        for _ in range(3):  # take out what is only misalignment
            weighted = motions.mT / (1 + left**2)[:, None]
            moved = motions @ torch.linalg.solve(weighted @ motions + torch.eye(RIGID), weighted @ change[..., None])
            left = change - moved[..., 0]

        def covariance(samples: Tensor) -> Tensor:
            """Each sample counts alike, so that a few wild ones do not take all the modes."""
            sizes = samples.square().mean(1, keepdim=True).sqrt()
            scaled = (samples * sizes.median() / sizes).double()
            return scaled.T @ scaled / len(samples)

        between, within = covariance(faces - faces.mean(0)), covariance(change)
        root = torch.linalg.inv(torch.linalg.cholesky(within + 0.01 * torch.eye(len(within))))
        ratios, axes = (each[..., -IDENTITIES:].flip(-1) for each in torch.linalg.eigh(root @ between @ root.T))
        projection = root.T @ axes / ratios.sqrt()
        self.mean_mm[:], self.projection[:], self.identity[:] = faces.mean(0), projection, between @ projection
        sizes, modes = (each[..., -NUISANCES:].flip(-1) for each in torch.linalg.eigh(covariance(left)))
        self.nuisance[:] = modes * len(modes) ** 0.5
        self.start[OWN:] = torch.cat([len(modes) / sizes, 5 * ratios]).log()
        self.block_bias.view(-1)[self.inside] = -(left.abs().mean(0) / left.abs().mean()).log()


def _around(image: Tensor, size: int) -> Tensor:
    return functional.avg_pool2d(image[:, None], size, 1, size // 2)[:, 0]
