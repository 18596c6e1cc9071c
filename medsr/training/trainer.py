"""The supervised GAN step, on MONAI's engine."""

import copy
from collections import Counter
from typing import Any, cast

import torch
from monai.engines import Trainer
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from medsr.errors import InputError
from medsr.networks.upscaler import Upscaler
from medsr.training import losses
from medsr.training.batches import BatchAt
from medsr.training.cuda_graph import Replayed
from medsr.training.optimisers import make_optimisers, rate_factor
from medsr.training.patches import Batch
from medsr.training.precision import autocast, training_type
from medsr.training.settings import TrainingSettings


class SupervisedGanTrainer(Trainer):
    """Trains an upscaler on pairs and, from `adversarial_start` on, against a discriminator.

    MONAI's own GAN trainers feed the generator noise, or show the coarse image as the real one.
    """

    def __init__(
        self,
        upscaler: Upscaler,
        discriminator: nn.Module | None,
        batch_at: BatchAt,
        settings: TrainingSettings,
        device: torch.device,
        edge_example: Upscaler | None = None,
    ) -> None:
        steps = range(settings.epoch_length)
        super().__init__(device, settings.max_epochs, steps, decollate=False)
        self.upscaler, self.discriminator = upscaler, discriminator
        self.batch_at, self.settings, self.device = batch_at, settings, device
        self.optimisers = make_optimisers(upscaler, settings)
        if settings.edge_weight:
            self._edge_example = edge_example or copy.deepcopy(upscaler).requires_grad_(False)
        can_underflow = training_type(device, settings) == torch.float16
        self.grad_scaler = torch.GradScaler(device.type, enabled=can_underflow)
        self._shared_upscaler = _across_ranks(upscaler, upscaler.network)
        if settings.compile:
            self._shared_upscaler = cast(nn.Module, torch.compile(self._shared_upscaler))
        alone = not distributed.is_initialized()
        self._can_replay = device.type == "cuda" and alone and _is_ours(upscaler.network)
        self._replayed: Replayed[tuple[dict[str, Tensor], Tensor]] | None = None
        self._loss_sums: dict[str, Tensor] = {}
        self._loss_counts: Counter[str] = Counter()
        if discriminator is not None:
            self._shared_discriminator = _across_ranks(discriminator, discriminator)
            self.discriminator_optimiser = torch.optim.Adam(
                discriminator.parameters(), settings.discriminator_rate, fused=True
            )
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["peak_lr"] = group["lr"]

    def checkpoint_parts(self) -> dict[str, Any]:
        parts = {"trainer": self, "upscaler": self.upscaler, "scaler": self.grad_scaler}
        parts |= {f"optimiser_{index}": each for index, each in enumerate(self.optimisers)}
        if self.discriminator is not None:
            parts["discriminator"] = self.discriminator
            parts["discriminator_optimiser"] = self.discriminator_optimiser
        return parts

    def take_mean_losses(self) -> dict[str, float]:
        """Each term's mean since the last call."""
        means = {name: float(self._loss_sums[name]) / n for name, n in self._loss_counts.items()}
        self._loss_sums.clear()
        self._loss_counts.clear()
        if not all(torch.tensor(list(means.values())).isfinite()):
            raise InputError("the loss is no longer finite; train again with lower rates")
        return means

    def _iteration(self, engine: Any, batchdata: Any) -> dict[str, Tensor]:
        settings, step = self.settings, self.state.iteration - 1
        batch = self.batch_at(step)
        adversarial = self.discriminator is not None and step >= int(
            settings.adversarial_start * settings.steps
        )
        for optimiser in self.optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["peak_lr"] * rate_factor(step, settings)
        terms = self.learn(batch, adversarial)
        for name, value in terms.items():
            # In place: a small tensor kept from every step pins gigabytes of freed heap.
            self._loss_sums.setdefault(name, torch.zeros_like(value)).add_(value.detach())
        self._loss_counts.update(terms.keys())
        return terms

    def learn(self, batch: Batch, adversarial: bool) -> dict[str, Tensor]:
        """Update the generator and then, if asked, the discriminator. Returns each loss term."""
        if self._can_replay and not adversarial:
            if self._replayed is None:
                self._replayed = Replayed(self._backpropagate, batch)
            terms, fake = self._replayed(batch)
        else:
            terms, fake = self._backpropagate(batch, adversarial)
        for optimiser in self.optimisers:
            self.grad_scaler.step(optimiser)

        if adversarial:
            with autocast(self.device, self.settings):
                logits = self._shared_discriminator(torch.cat([batch.high[: len(fake)], fake]))
            terms["discriminator"] = losses.discriminator_loss(*logits.chunk(2))
            self.discriminator_optimiser.zero_grad()
            self.grad_scaler.scale(terms["discriminator"]).backward()
            self.grad_scaler.step(self.discriminator_optimiser)
        self.grad_scaler.update()
        return terms

    def _backpropagate(
        self, batch: Batch, adversarial: bool = False
    ) -> tuple[dict[str, Tensor], Tensor]:
        """Find the generator's gradients. Returns each loss term, and what a discriminator sees."""
        settings = self.settings
        # Sub-bands are 13 times the pixels, so a config may show just a few patches to their terms.
        few = batch.part(0, min(settings.band_patches or settings.batch_size, settings.batch_size))
        terms = {}
        with autocast(self.device, settings):
            output = self._shared_upscaler(batch.low)
            fake = output[: len(few.low)]
            if settings.window_weight:
                terms["window"] = losses.window_loss(output, batch)
            if settings.unwindowed_weight:
                terms["unwindowed"] = losses.unwindowed_loss(output, batch)
            if settings.psnr_weight:
                degraded = batch.part(0, settings.batch_size)
                terms["psnr"] = losses.psnr_loss(output[: settings.batch_size], degraded)
            native, enlarged = batch.part(settings.batch_size), output[settings.batch_size :]
            if settings.subpixel_weight and settings.native_patches:
                terms["subpixel"] = losses.subpixel_loss(enlarged, native)
            if settings.edge_weight and settings.native_patches:
                example = self._edge_example(native.low)
                terms["edge"] = losses.edge_loss(enlarged, example, native, settings.edge_threshold)
            if settings.band_weight:
                terms["band"] = losses.band_loss(self.upscaler, few)
            if settings.tv_weight:
                terms["tv"] = losses.total_variation(output)
            if adversarial and self.discriminator is not None:
                self.discriminator.requires_grad_(False)
                terms["adversarial"] = losses.adversarial_loss(self.discriminator(fake))
                self.discriminator.requires_grad_(True)
        weighted = [getattr(settings, f"{name}_weight") * term for name, term in terms.items()]
        for optimiser in self.optimisers:
            optimiser.zero_grad()
        self.grad_scaler.scale(torch.stack(weighted).sum()).backward()
        return {name: term.detach() for name, term in terms.items()}, fake.detach()


def _across_ranks(module: nn.Module, network: nn.Module) -> nn.Module:
    if not distributed.is_initialized():
        return module
    # A user's network may hold parameters that its forward pass never touches.
    return DistributedDataParallel(module, find_unused_parameters=not _is_ours(network))


def _is_ours(network: nn.Module) -> bool:
    return type(network).__module__.startswith("medsr.")
