"""MSFF-GAN's generator and discriminator (Electronics 14(18):3726, 2025)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from medsr.errors import UsageError
from medsr.networks.blocks import RESIDUAL_GAIN, GMSBlock, MSIDBlock, conv
from medsr.networks.context import Context
from medsr.transforms.domains import make_domain
from medsr.transforms.filter_bank import filtered

ACTIVATIONS = {"relu": nn.ReLU, "silu": nn.SiLU}
# High bands are far smaller than the values; this brings them near 1.
DETAIL_GAIN = 16.0


def band_gains(bands: int) -> Tensor:
    return torch.tensor([1.0] + [DETAIL_GAIN] * (bands - 1)).view(1, -1, 1, 1)


def _full_precision(images: Tensor) -> torch.autocast:
    """Faint detail on a large value would not survive half precision."""
    return torch.autocast(images.device.type, enabled=False)


class Generator(nn.Module):
    """From the sub-bands of a coarse image, predict what each fine sub-band has over bicubic's.

    The fine sub-bands sum to the image, so `forward` sums the last layer's weights instead of its
    outputs and never builds them. `sub_bands` gives them one by one.

    A `lean` generator spends nearly all its time in the blocks: one convolution leads in, folded
    into the transform, and a 1x1 leads out of the last block alone. With `context_after`, a
    `Context` follows that block.
    """

    gains: Tensor

    def __init__(
        self,
        scale: int,
        *,
        channels: int = 32,
        blocks: int = 4,
        block: str = "gms",
        splits: int = 4,
        expansion: int = 2,
        activation: str = "silu",
        domain: str = "nsst",
        directions: Sequence[int] = (4, 8),
        lean: bool = False,
        context_after: int = 0,
    ) -> None:
        super().__init__()
        if block not in ("gms", "msid"):
            raise UsageError(f"block must be gms or msid, not {block!r}")
        if activation not in ACTIVATIONS:
            raise UsageError(f"activation must be relu or silu, not {activation!r}")
        if not 0 <= context_after < max(blocks, 1):
            raise UsageError(f"a context must come between two of the {blocks} blocks")
        self.scale, self.context_after = scale, context_after
        self.domain = make_domain(domain, directions)
        self.register_buffer("gains", band_gains(self.domain.bands), persistent=False)
        act = ACTIVATIONS[activation]()
        self.shallow = nn.Sequential(conv(self.domain.bands, channels, 3))
        if not lean:
            self.shallow.extend([act, conv(channels, channels, 3)])
        stages = [
            GMSBlock(channels, act, splits, expansion, last_dilation=2 if lean else 1)
            if block == "gms"
            else MSIDBlock(channels, act)
            for _ in range(blocks)
        ]
        self.blocks = nn.ModuleList(stages)
        self.context = Context(channels) if context_after else None
        self.fuse = None if lean else conv(channels * blocks, channels, 1)
        self.tail = conv(channels, self.domain.bands * scale**2, 1 if lean else 3)
        ends = self.domain.radius + (1 if lean else 3)
        self.radius = ends + sum(stage.radius for stage in stages)
        self.radius += Context.radius if context_after else 0

    def features(self, images: Tensor) -> Tensor:
        if self.fuse is None:
            return nn.Sequential(*self._stages())(self._folded_shallow(images))
        with _full_precision(images):
            bands = self.domain(images) * self.gains
        features = fused = self.shallow(bands)
        # Equation 7's convolution of all blocks' outputs, block by block, so that none is kept.
        shares = self.fuse.weight.split(self.fuse.out_channels, dim=1)
        for index, (stage, share) in enumerate(zip(self._stages(), shares, strict=True)):
            features = stage(features)
            fused = fused + functional.conv2d(features, share, None if index else self.fuse.bias)
        return fused

    def _stages(self) -> list[nn.Module]:
        stages = list(self.blocks)
        if self.context is not None:
            stages[self.context_after] = nn.Sequential(self.context, stages[self.context_after])
        return stages

    def _folded_shallow(self, images: Tensor) -> Tensor:
        """The transform and the first convolution are both linear, and so are one kernel."""
        weight, bias = self.shallow.parameters()
        with _full_precision(images):
            kernels = functional.conv_transpose2d(weight * self.gains, self.domain.kernels)
            features = filtered(images, kernels, bias)
        device = images.device.type
        narrow = torch.is_autocast_enabled(device)
        return features.to(torch.get_autocast_dtype(device)) if narrow else features

    def phases(self, images: Tensor) -> Tensor:
        """The residual before its pixel shuffle: (B, scale², h, w)."""
        weight, bias = (
            tensor.reshape(self.domain.bands, -1, *tensor.shape[1:]).mean(dim=0) * RESIDUAL_GAIN
            for tensor in self.tail.parameters()
        )
        return functional.conv2d(self.features(images), weight, bias, padding=self.tail.padding)

    def forward(self, images: Tensor) -> Tensor:
        return functional.pixel_shuffle(self.phases(images), self.scale)

    def sub_bands(self, images: Tensor) -> Tensor:
        """The residual of each fine sub-band: (B, bands, H, W), whose inverse is `forward`."""
        phases = self.tail(self.features(images)) * (RESIDUAL_GAIN / self.domain.bands)
        return functional.pixel_shuffle(phases, self.scale)

    @torch.no_grad()
    def inherit(self, parent: "Generator") -> None:
        """Start from a generator with no more blocks; at the same scale, give its output."""
        if parent.scale == self.scale:
            self.tail.load_state_dict(parent.tail.state_dict())
        self.shallow.load_state_dict(parent.shallow.state_dict())
        for block, old in zip(self.blocks, parent.blocks, strict=False):
            block.load_state_dict(old.state_dict())
        if self.context is not None and parent.context is not None:
            self.context.load_state_dict(parent.context.state_dict())
        for new in self.blocks[len(parent.blocks) :]:
            for name, parameter in new.named_parameters():
                if "merge" in name:
                    parameter.zero_()
        if self.fuse is None or parent.fuse is None:
            return
        # New blocks start as the identity, so the last one can stand in for the parent's last.
        channels = self.fuse.out_channels
        self.fuse.weight.zero_()
        self.fuse.weight[:, : parent.fuse.in_channels - channels] = parent.fuse.weight[
            :, :-channels
        ]
        self.fuse.weight[:, -channels:] = parent.fuse.weight[:, -channels:]
        self.fuse.load_state_dict({"bias": parent.fuse.bias}, strict=False)


class Discriminator(nn.Module):
    """Eight convolutions on an image's sub-bands, widening from `channels` to 8 times that.

    Returns one logit per image: positive for an acquired image, negative for a generated one.
    """

    gains: Tensor

    def __init__(
        self, *, channels: int = 64, domain: str = "nsst", directions: Sequence[int] = (4, 8)
    ) -> None:
        super().__init__()
        self.domain = make_domain(domain, directions)
        self.register_buffer("gains", band_gains(self.domain.bands), persistent=False)
        layers: list[nn.Module] = []
        inputs = self.domain.bands
        for index in range(8):
            outputs = channels * 2 ** (index // 2)
            layer = nn.Conv2d(inputs, outputs, 3, stride=1 + index % 2, padding=1)
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            layers += [layer, nn.ReLU()]
            inputs = outputs
        self.convolutions = nn.Sequential(*layers)
        self.classify = nn.Sequential(
            nn.Linear(inputs, 2 * inputs), nn.ReLU(), nn.Linear(2 * inputs, 1)
        )

    def forward(self, images: Tensor) -> Tensor:
        with _full_precision(images):
            bands = self.domain(images) * self.gains
        return self.classify(self.convolutions(bands).mean(dim=(2, 3)))
