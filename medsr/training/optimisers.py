"""The generator's optimisers and their schedule."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor, nn

from medsr.networks.context import Context
from medsr.training.settings import TrainingSettings

WARM_UP_SHARE, DECAY_SHARE = 0.02, 0.7


class ConvMuon(torch.optim.Optimizer):
    """Muon (Jordan et al., 2024): momentum, made orthogonal, at the size of an Adam update.

    `torch.optim.Muon` takes only matrices, one at a time. This takes convolution kernels, and
    treats those of one shape together, which matters when a step lasts milliseconds.
    """

    MOMENTUM = 0.95

    def __init__(self, kernels: Iterable[nn.Parameter], lr: float, weight_decay: float) -> None:
        by_shape = defaultdict(list)
        for kernel in kernels:
            by_shape[kernel.shape].append(kernel)
        groups = [{"params": group} for group in by_shape.values()]
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            kernels = group["params"]
            gradients = torch.stack(
                [torch.zeros_like(k) if k.grad is None else k.grad for k in kernels]
            ).flatten(2)
            momentum = self.state[kernels[0]].setdefault("momentum", torch.zeros_like(gradients))
            momentum.lerp_(gradients, 1 - self.MOMENTUM)
            updates = orthogonalised(gradients.lerp(momentum, self.MOMENTUM))
            size = 0.2 * max(updates.shape[1:]) ** 0.5 * group["lr"]
            for kernel, update in zip(kernels, updates, strict=True):
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.sub_(update.reshape(kernel.shape), alpha=size)


def orthogonalised(matrices: Tensor) -> Tensor:
    """Bring the singular values of each matrix near 1, by five Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp_min(1e-20)
    for _ in range(5):
        gram = matrices @ matrices.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrices = torch.baddbmm(matrices, polynomial, matrices, beta=3.4445)
    return matrices


def make_optimisers(network: nn.Module, settings: TrainingSettings) -> list[torch.optim.Optimizer]:
    """Muon for the convolution kernels if it has a rate, and Adam for everything else."""
    kernels: list[nn.Parameter] = []
    others: list[nn.Parameter] = []
    contexts = nn.ModuleList(each for each in network.modules() if isinstance(each, Context))
    at_own_rate = set(contexts.parameters()) if settings.context_rate else set()
    for parameter in network.parameters():
        if parameter.requires_grad and parameter not in at_own_rate:
            (kernels if settings.muon_rate and parameter.ndim == 4 else others).append(parameter)
    optimisers: list[torch.optim.Optimizer] = []
    if others:
        optimisers.append(torch.optim.Adam(others, settings.adam_rate, fused=True))
    if kernels:
        optimisers.append(ConvMuon(kernels, settings.muon_rate, settings.weight_decay))
    if at_own_rate:
        optimisers.append(
            torch.optim.Adam(contexts.parameters(), settings.context_rate, fused=True)
        )
    return optimisers


def rate_factor(step: int, settings: TrainingSettings) -> float:
    """The paper's halving if it is set; otherwise a warm-up, a plateau and a line down to 0."""
    if settings.halve_every_epochs:
        return 0.5 ** (step // (settings.halve_every_epochs * settings.epoch_length))
    warm_up = (step + 1) / max(WARM_UP_SHARE * settings.steps, 10)
    return min(warm_up, 1, (settings.steps - step) / (DECAY_SHARE * settings.steps))
