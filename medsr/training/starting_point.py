"""The networks that a run starts from: new ones, or a shipped or trained model's."""

import hashlib
from typing import Any, NamedTuple

import torch
from monai.bundle import ConfigParser
from torch import nn

from medsr.errors import UsageError
from medsr.networks.card import WEIGHTS_FILE, find_model_folder, read_card
from medsr.networks.export import build_own_network, load_upscaler
from medsr.networks.msffgan import Generator
from medsr.networks.upscaler import Upscaler
from medsr.training.settings import TrainingSettings


class StartingPoint(NamedTuple):
    upscaler: Upscaler
    discriminator: nn.Module | None
    network_config: dict[str, Any]
    teacher: Upscaler | None
    edge_example: Upscaler | None
    sources: dict[str, Any]  # what the card will say of the other models


def starting_point(settings: TrainingSettings) -> StartingPoint:
    torch.manual_seed(settings.seed)
    if settings.init_model is None:
        if settings.add_context_after:
            raise UsageError("add_context_after needs an init_model; set network_def#context_after")
        config = settings.network_def
        upscaler = Upscaler(_instantiate(config), settings.scale)
    else:
        upscaler, config = _from_model(settings.init_model, settings)
    upscaler.self_ensemble |= settings.self_ensemble
    _check_contract(upscaler, settings)
    discriminator = None
    if settings.adversarial_weight:
        if settings.discriminator_def is None:
            raise UsageError("adversarial_weight needs a discriminator_def")
        discriminator = _instantiate(settings.discriminator_def)
    sources = {
        "started_from": _describe(settings.init_model, settings.scale),
        "taught_by": _describe(settings.teacher_model, settings.scale),
        "edges_from": _describe(settings.edge_model, settings.scale),
    }
    teacher = _example(settings.teacher_model, settings.scale)
    edge_example = _example(settings.edge_model, settings.scale)
    return StartingPoint(upscaler, discriminator, config, teacher, edge_example, sources)


def _from_model(name: str, settings: TrainingSettings) -> tuple[Upscaler, dict[str, Any]]:
    folder = find_model_folder(name, settings.scale)
    card, upscaler = read_card(folder), load_upscaler(folder)
    config = card["network"]
    if settings.extra_blocks or settings.add_context_after or upscaler.scale != settings.scale:
        old = upscaler.network
        if not isinstance(old, Generator):
            raise UsageError(f"{name}: only an MSFF-GAN generator can change its scale or shape")
        config |= {"scale": settings.scale, "blocks": len(old.blocks) + settings.extra_blocks}
        if settings.add_context_after:
            if old.context is not None:
                raise UsageError(f"{name} has a context already; set add_context_after to 0")
            config["context_after"] = settings.add_context_after
        generator = build_own_network(config)
        assert isinstance(generator, Generator)
        upscaler = Upscaler(generator, settings.scale, self_ensemble=upscaler.self_ensemble)
        generator.inherit(old)
    return upscaler.train(), config


def _example(name: str | None, scale: int) -> Upscaler | None:
    if name is None:
        return None
    example = load_upscaler(find_model_folder(name, scale))
    if example.scale != scale:
        raise UsageError(f"{name} was trained for x{example.scale}, not x{scale}")
    # One pass is enough: over many orientations, the student learns the mean of the example's.
    example.self_ensemble = False
    return example.requires_grad_(False)


def _describe(name: str | None, scale: int) -> dict[str, Any] | None:
    if name is None:
        return None
    folder = find_model_folder(name, scale)
    digest = hashlib.sha256((folder / WEIGHTS_FILE).read_bytes()).hexdigest()
    return {"weights_sha256": digest, "training": read_card(folder).get("training")}


def _instantiate(config: dict[str, Any]) -> nn.Module:
    try:
        module = ConfigParser({"module": config}).get_parsed_content("module")
    except (RuntimeError, ImportError) as error:
        # MONAI wraps the constructor's complaint, which is the part that names a misspelt option.
        raise UsageError(f"{config.get('_target_')}: {error.__cause__ or error}") from error
    if not isinstance(module, nn.Module):
        raise UsageError(f"{config}: _target_ must name a torch.nn.Module")
    return module


def _check_contract(upscaler: Upscaler, settings: TrainingSettings) -> None:
    network, side = upscaler.network, settings.patch_side
    with torch.no_grad():
        shape = tuple(network.eval()(torch.zeros(1, 1, side, side)).shape)
    network.train()
    if shape != (1, 1, side * settings.scale, side * settings.scale):
        raise UsageError(
            f"network_def must enlarge one channel {settings.scale} times, "
            f"but it turned (1, 1, {side}, {side}) into {shape}"
        )
    if settings.band_weight and not hasattr(network, "sub_bands"):
        raise UsageError("this network predicts no sub-bands; set band_weight to 0")
