"""Everything between values in and values out, around any network."""

from contextlib import AbstractContextManager

import torch
from torch import Tensor, nn
from torch.nn import functional

from medsr.transforms.filter_bank import filtered

# The network sees nothing beyond air and dense bone. Metal passes by it, in the bicubic skip.
NETWORK_RANGE = (-1.1, 4.0)
# The local contrast (half a HU) at which the network's residual counts half.
FLAT_CONTRAST = 5e-4
ROUNDING_ERROR = 1e-5
# How far the gate, the consistency step and the skip see beyond the network, in coarse pixels.
OWN_RADIUS = 6


def cuda_convolutions(*, same_shapes: bool = False) -> AbstractContextManager[None]:
    """Without TF32, cuDNN's default: with its 10 bits, the skip would be off by several HU in bone.

    With `same_shapes`, cuDNN times its methods once per shape. This holds for every thread.
    """
    return torch.backends.cudnn.flags(enabled=True, benchmark=same_shapes, allow_tf32=False)


class Upscaler(nn.Module):
    """Bicubic, plus a network's residual, with the measured values put back.

    `network` maps (B, 1, h, w) to (B, 1, h * scale, w * scale); its last layer is zeroed here, so
    training starts from bicubic. Values are over their `intensity_unit`.

    The last step is `out += up(smooth(input - down(out)))`. All of it runs on the coarse grid, with
    each of the scale² positions inside a coarse pixel (its phases) as a channel.

    With `self_ensemble`, outside training, the residual is the mean of two: the image's, and that
    of the image turned half round. The network's errors differ between them and partly cancel.
    """

    up_kernel: Tensor
    down_kernel: Tensor
    sum_kernel: Tensor
    smooth_kernel: Tensor
    round_trip_loss_kernel: Tensor

    def __init__(self, network: nn.Module, scale: int, *, self_ensemble: bool = False) -> None:
        super().__init__()
        self.network = network
        self.scale = scale
        self.self_ensemble = self_ensemble
        *_, last = (m for m in network.modules() if isinstance(m, nn.Conv2d | nn.ConvTranspose2d))
        for parameter in last.parameters():
            nn.init.zeros_(parameter)

        impulse = functional.pad(torch.ones(1, 1, 1, 1), [4] * 4)
        fine = functional.interpolate(impulse, scale_factor=scale, mode="bicubic", antialias=True)
        spread = functional.pixel_unshuffle(fine, scale)
        down = spread[..., 2:-2, 2:-2] / scale**2
        binomial = torch.tensor([1.0, 4, 6, 4, 1]) / 16
        kernels = {
            "up_kernel": spread[..., 2:-2, 2:-2].flip(2, 3).transpose(0, 1),
            "down_kernel": down.transpose(0, 1),
            "sum_kernel": torch.ones(1, scale**2, 1, 1),
            "smooth_kernel": torch.outer(binomial, binomial)[None, None],
            "round_trip_loss_kernel": impulse - functional.conv2d(spread, down, padding=2),
        }
        for name, kernel in kernels.items():
            self.register_buffer(name, kernel.contiguous(), persistent=False)

    @property
    def radius(self) -> int | None:
        """How far an output pixel sees, in coarse pixels; None if the network does not say."""
        radius = getattr(self.network, "radius", None)
        return None if radius is None else radius + OWN_RADIUS

    def forward(self, images: Tensor) -> Tensor:
        seen = images.clamp(*NETWORK_RANGE)
        residual = self._residual_phases(seen)
        if self.self_ensemble and not self.training:
            # Half a turn also reverses the order of the phases.
            residual = (residual + self._residual_phases(seen.flip(2, 3)).flip(1, 2, 3)) / 2
        with torch.autocast(images.device.type, enabled=False):
            bicubic_error = filtered(images, self.round_trip_loss_kernel)
            # Where the image is constant, nothing is added: no bias pattern, no border effect.
            contrast = (filtered(bicubic_error.abs(), self.smooth_kernel) - ROUNDING_ERROR).relu()
            residual = residual.float() * (contrast / (contrast + FLAT_CONTRAST))
            # Phase by phase, then summed: runtimes pad a lone output channel to 16.
            shrunk = functional.conv2d(residual, self.down_kernel, padding=2, groups=self.scale**2)
            error = bicubic_error - functional.conv2d(shrunk, self.sum_kernel)
            corrected = images + filtered(error, self.smooth_kernel)
            return functional.pixel_shuffle(
                residual + filtered(corrected, self.up_kernel), self.scale
            )

    def bicubic(self, images: Tensor) -> Tensor:
        return functional.pixel_shuffle(filtered(images, self.up_kernel), self.scale)

    def _residual_phases(self, images: Tensor) -> Tensor:
        if phases := getattr(self.network, "phases", None):
            return phases(images)
        return functional.pixel_unshuffle(self.network(images), self.scale)
