"""The sieve as a torch module, and the disguises that keep it from judging a head by its outline."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from depthgate.default.registration.sieve import SIZE
from depthgate.default.training.nets import Batch, layer, mirror_half


class SieveNet(nn.Module):
    input_shape = (SIZE, SIZE)
    batched = True
    filters: Tensor

    def __init__(self) -> None:
        super().__init__()
        level, slope, bend = torch.tensor([[0, 0.5, 0.5, 0], [0, -2, 2, 0], [-2, 2, 2, -2]])
        pairs = [(level, level), (level, 4 * level), (level, slope), (level, bend), (slope, slope), (bend, bend / 4)]
        pairs += [(slope, level), (bend, level)]
        self.register_buffer("filters", torch.stack([torch.outer(*pair) for pair in pairs])[:, None])
        head = nn.Flatten(), nn.Linear(32 * 4 * 4, 48), nn.ReLU(), nn.Linear(48, 1)
        self.body = nn.Sequential(layer(8, 24, 2), layer(24, 32, 2), layer(32, 32, size=1), *head)

    def raw(self, relief: Tensor) -> Tensor:
        """It reads depth, slope and curvature, clipped so that an edge counts no more than a nose."""
        return self.body(functional.conv2d(relief, self.filters, stride=2, padding=1).clamp(-1, 1))

    def forward(self, relief: Tensor) -> Tensor:
        return self.raw(relief[:, None])[:, 0].sigmoid()

    def loss(self, batch: Batch) -> Tensor:
        relief = mirror_half(batch, "image")["image"][:, None]
        disguised = _disguised(relief, batch["is_face"][..., None, None] > 0)
        return functional.binary_cross_entropy_with_logits(self.raw(disguised), batch["is_face"])


def _disguised(relief: Tensor, is_face: Tensor) -> Tensor:
    """Faces and clutter alike are changed in ways that leave a face a face. A relief of 1 is no reading."""

    def uniform(low: float, high: float) -> Tensor:
        return low + (high - low) * torch.rand(len(relief), 1, 1, 1, device=relief.device)

    def sometimes(share: float, changed: Tensor) -> Tensor:
        return torch.where(uniform(0, 1) < share, changed, relief)

    def nearest_around(image: Tensor) -> Tensor:
        image = functional.pad(image, (1, 1, 1, 1), value=1)
        image = image[..., :-2].minimum(image[..., 1:-1]).minimum(image[..., 2:])
        return image[..., :-2, :].minimum(image[..., 1:-1, :]).minimum(image[..., 2:, :])

    grown, scenery = nearest_around(relief), relief.masked_fill(is_face, 1).roll(1, 0)
    relief = sometimes(0.5, torch.where(relief < 1, relief, grown + 0.04))  # hair that gives readings
    curtain = nearest_around(grown).cummin(2).values.maximum(uniform(-0.1, 0.2)) + uniform(0.08, 0.3)
    relief = sometimes(0.3, relief.minimum(curtain))  # long hair, a hood or a veil
    relief = sometimes(0.3, relief.minimum(scenery.clamp(min=0) + uniform(0.3, 0.8)))  # something close behind
    along = torch.arange(SIZE, device=relief.device)
    x, y, turn = along - (SIZE - 1) / 2, along[:, None] - (SIZE - 1) / 2, uniform(0, 2 * torch.pi)
    aside = x * turn.cos() + y * turn.sin() + (x * x + y * y) * uniform(-0.03, 0) > uniform(3, 14)
    other = torch.where(uniform(0, 1) < 0.5, scenery.roll(1, 0), 0)
    other = torch.where(aside & (other < 1), other + uniform(-2.2, 0.3), 1).clamp(-1, 1)
    relief = sometimes(0.45, relief.minimum(other))  # a door frame, a counter or another person, before or beside it
    relief = sometimes(0.15, torch.where((scenery <= -1) & (x * x + y * y > 50), -1, relief))
    outside = (along < uniform(-3, 9)) | (along > uniform(22, 34))
    relief = sometimes(0.3, relief.masked_fill(outside | outside.roll(1, 0).mT, 1))  # a tight crop
    blotches = functional.interpolate(torch.randn_like(relief[..., :11, :11]), SIZE) > uniform(1.5, 6)
    noise = uniform(0, 1) ** 6 * torch.where(is_face, 0.03, 0.15)  # no face could be found under the larger
    moved = relief + uniform(-0.1, 0.1) + (noise + uniform(0, 0.004)) * torch.randn_like(relief)
    return moved.clamp(-1, 1).masked_fill(blotches | (relief >= 1), 1)
