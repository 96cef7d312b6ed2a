"""The two heatmap networks and their loss."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from lbc_pose.perception.patches import PEAK_SIGMA


def _layer(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.layer = _layer(channels, channels)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.layer(features)


class HeatmapNet(nn.Module):
    """A small U-Net. Each of `widths` halves the size; the last `climbs` halvings are undone."""

    def __init__(self, widths: list[int], climbs: int, outputs: int) -> None:
        super().__init__()
        self.stem = _layer(1, widths[0], stride=2, size=4)
        self.down = nn.ModuleList(
            nn.Sequential(_layer(a, b, stride=2), Residual(b)) for a, b in pairwise(widths)
        )
        self.middle = nn.Sequential(Residual(widths[-1]), Residual(widths[-1]))
        rising = list(pairwise(widths[::-1]))[:climbs]
        self.narrow = nn.ModuleList(_layer(a, b, size=1) for a, b in rising)
        self.up = nn.ModuleList(Residual(b) for _, b in rising)
        self.head = nn.Conv2d(rising[-1][1], outputs, 3, padding=1)
        nn.init.zeros_(self.head.weight)

    def forward(self, patch: Tensor) -> Tensor:
        skips = [self.stem(patch)]
        for stage in self.down:
            skips.append(stage(skips[-1]))
        features = self.middle(skips.pop())
        for narrow, stage in zip(self.narrow, self.up, strict=True):
            features = stage(skips.pop() + functional.interpolate(narrow(features), scale_factor=2.0))
        return self.head(features)


def make_networks(landmark_count: int) -> nn.ModuleDict:
    """The detector gives a heatmap of the crop's centre and the log of its cell size."""
    return nn.ModuleDict(
        {
            "detector": HeatmapNet([8, 16, 32, 56], climbs=1, outputs=2),
            "landmarks": HeatmapNet([16, 32, 64, 96], climbs=2, outputs=landmark_count),
        }
    )


def heatmap_targets(points: Tensor, rows: int, columns: int, stride: int) -> Tensor:
    """A normalised Gaussian for each of the (batch, n, 2) points; all zero for NaN, which means absent."""
    cells = ((points + 0.5) / stride - 0.5).nan_to_num(0.0)
    across, down = (
        (-0.5 * ((torch.arange(count, device=points.device) - cells[..., axis, None]) / PEAK_SIGMA) ** 2)
        .clamp(min=-30.0)  # denormal numbers are slow
        .softmax(-1)
        for axis, count in enumerate((columns, rows))
    )
    return (down * points[..., :1].isfinite())[..., :, None] * across[..., None, :]


def heatmap_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy for each map, over its cells and one more class, "absent", whose logit is 0."""
    flat = logits.flatten(2)
    return functional.softplus(flat.logsumexp(-1)) - (flat * targets.flatten(2)).sum(-1)
