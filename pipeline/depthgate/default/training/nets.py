"""The finder and the inspector as torch modules, with their losses. `forward` is what the model file holds."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from depthgate.default.occlusion.inspector import NO_READING_MM
from depthgate.default.registration.finder import VOTE_CELLS
from depthgate.default.registration.windows import MISSING_MM, PIXEL_MM, SIZE
from depthgate.geometry.grid import COLUMNS, OUTLINE, ROWS

Batch = dict[str, Tensor]
_cross_entropy = functional.binary_cross_entropy_with_logits


def layer(before: int, after: int, stride: int = 1, size: int = 3) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(before, after, size, stride, size // 2, bias=False), nn.BatchNorm2d(after), nn.ReLU()
    )


class Hourglass(nn.Module):
    """Halves the image once for each width, then doubles it `rises` times. Gives the last and the deepest maps."""

    def __init__(self, channels: int, widths: tuple[int, ...], rises: int) -> None:
        super().__init__()
        steps = list(zip((channels, *widths), widths, strict=False))
        self.halve = nn.ModuleList(layer(a, b, 2) for a, b in steps)
        self.mix = nn.ModuleList(layer(b, b) for b in widths)
        self.deep, self.whole = layer(widths[-1], widths[-1]), layer(widths[-1], widths[-1], size=1)
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in steps[::-1][:rises])
        self.merge = nn.ModuleList(layer(a, a) for a, _ in steps[::-1][:rises])

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        levels = []
        for halve, mix in zip(self.halve, self.mix, strict=True):
            x = halve(x)
            x = x + mix(x)
            levels.append(x)
        x = deepest = x + self.deep(x + self.whole(x.mean((2, 3), keepdim=True)))
        for narrow, merge, level in zip(self.narrow, self.merge, levels[-2::-1], strict=False):
            x = merge(level + functional.interpolate(narrow(x), scale_factor=2.0))
        return x, deepest


def mirror_half(batch: Batch, *names: str) -> Batch:
    half = len(batch[names[0]]) // 2
    return batch | {name: torch.cat([batch[name][:half].flip(-1), batch[name][half:]]).float() for name in names}


class FinderNet(nn.Module):
    input_shape = (SIZE, SIZE)
    cell_mm: Tensor
    vote_scale: Tensor
    mirrored_vote: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.body, self.head = Hourglass(4, (16, 32, 64, 96), 2), nn.Conv2d(32, 4 + 1 + 12, 1)
        along = (torch.arange(VOTE_CELLS) - (VOTE_CELLS - 1) / 2) * PIXEL_MM * SIZE / VOTE_CELLS
        cell_mm = torch.zeros(12, VOTE_CELLS, VOTE_CELLS)
        cell_mm[0], cell_mm[1] = along, along[:, None]
        self.register_buffer("cell_mm", cell_mm)
        self.register_buffer("vote_scale", torch.tensor([40.0] * 3 + [0.4] * 9)[:, None, None])
        self.register_buffer("mirrored_vote", torch.tensor([-1.0, 1, 1, 1, -1, -1, -1, 1, 1, -1, 1, 1]))

    def raw(self, relief: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        relief = relief[:, None]
        read = (relief < MISSING_MM - 1).float()
        across = (relief[..., 1:] - relief[..., :-1]) * read[..., 1:] * read[..., :-1]
        down = (relief[:, :, 1:] - relief[:, :, :-1]) * read[:, :, 1:] * read[:, :, :-1]
        slopes = [functional.pad(torch.tanh(d / 7), pad) for d, pad in ((across, (0, 1, 0, 0)), (down, (0, 0, 0, 1)))]
        with torch.autocast("cuda", torch.bfloat16, enabled=relief.is_cuda):
            features = self.body(torch.cat([read, (relief / 80).clamp(-3, 3) * read, *slopes], 1))[0]
        out = self.head(features.float())
        skin = functional.pixel_shuffle(out[:, :4], 2)[:, 0]
        return skin, out[:, 4], out[:, 5:] * self.vote_scale + self.cell_mm

    def forward(self, relief: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Bare face, each vote's weight, and the votes: the face's origin in the window, then its rotation matrix."""
        skin, confidence, votes = self.raw(relief)
        return skin.sigmoid(), self._weights(skin, confidence), votes

    def _weights(self, skin: Tensor, confidence: Tensor) -> Tensor:
        return functional.avg_pool2d(skin.detach().sigmoid()[:, None], 2)[:, 0] * confidence.sigmoid() + 1e-6

    def loss(self, batch: Batch) -> Tensor:
        batch, wanted = mirror_half(batch, "image", "skin"), batch["vote"].clone()
        wanted[: len(wanted) // 2] *= self.mirrored_vote
        skin, confidence, votes = self.raw(batch["image"])
        errors = (votes - wanted[..., None, None]) / self.vote_scale
        on_face, has_face = functional.avg_pool2d(batch["skin"][:, None], 2)[:, 0], batch["skin"].sum((1, 2)) > 10

        def averaged(values: Tensor, weights: Tensor) -> Tensor:
            return (values * weights[:, None]).sum((2, 3)) / (weights.sum((1, 2))[:, None] + 1e-6)

        each, agreed = averaged(errors.abs(), on_face), averaged(errors, self._weights(skin, confidence)).abs()
        return 4 * _cross_entropy(skin, batch["skin"]) + ((each + agreed).mean(1) * has_face).mean()


class InspectorNet(nn.Module):
    input_shape = (3, ROWS, COLUMNS)
    cell_weight: Tensor
    average_face: Tensor

    def __init__(self, average_face: Tensor) -> None:
        super().__init__()
        self.body, self.cells = Hourglass(6, (16, 32, 48), 2), nn.Conv2d(16, 8, 1)
        self.fine = nn.Conv2d(6, 2, 1)
        self.verdict = nn.Sequential(nn.Linear(48, 48), nn.ReLU(), nn.Linear(48, 1))
        self.register_buffer("cell_weight", torch.tensor(OUTLINE) * 0.8 + 0.2)
        self.register_buffer("average_face", (average_face + average_face.flip(-1)) / 2)

    def raw(self, image: Tensor) -> tuple[Tensor, Tensor]:
        residual, fitted, facing = image.unbind(1)
        read = (residual < NO_READING_MM - 1).float()
        residual, shape = residual * read, fitted - self.average_face
        relief = [torch.tanh(residual / 2.5), torch.tanh(residual / 20), torch.tanh((residual + shape) / 8) * read]
        inputs = torch.stack([read, facing, fitted / 30, *relief], 1)
        with torch.autocast("cuda", torch.bfloat16, enabled=image.is_cuda):
            features, deepest = self.body(inputs)
        cells = functional.pixel_shuffle(self.cells(features.float()), 2) + self.fine(inputs)
        return cells, self.verdict(deepest.float().mean((2, 3)))[:, 0]

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        cells, verdict = self.raw(image)
        return cells.sigmoid(), verdict.sigmoid()

    def loss(self, batch: Batch) -> Tensor:
        batch = mirror_half(batch, "image", "labels")
        cells, verdict = self.raw(batch["image"])
        weight = self.cell_weight * batch["is_face"][:, None, None, None]
        return 5 * _cross_entropy(cells, batch["labels"], weight) + _cross_entropy(verdict, batch["is_face"])
