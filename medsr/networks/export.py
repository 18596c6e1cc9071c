"""Save an upscaler as a model folder, and build it again from one."""

import copy
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from medsr.errors import InputError
from medsr.files import whole_folder
from medsr.networks.card import GRAPH_FILE, WEIGHTS_FILE, read_card, write_card
from medsr.networks.upscaler import Upscaler

# A card can name any class. Building only these means that opening a model never runs its code.
OWN_NETWORKS = ("medsr.networks.msffgan.Generator", "medsr.networks.msraffb.MSRAFFBNet")


def save_model(upscaler: Upscaler, folder: Path, network: dict[str, Any], **record: Any) -> None:
    """`network` is the bundle config that built the network; `record` goes on the card as it is."""
    upscaler = copy.deepcopy(upscaler).cpu().eval()
    weights = {k: v.contiguous().clone() for k, v in upscaler.network.state_dict().items()}
    card = {
        "scale": upscaler.scale,
        "radius": upscaler.radius,
        "parameters": sum(parameter.numel() for parameter in upscaler.parameters()),
        "network": network,
        "self_ensemble": upscaler.self_ensemble,
    }
    with whole_folder(folder) as draft:
        save_file(weights, draft / WEIGHTS_FILE)
        export_graph(upscaler, draft / GRAPH_FILE)
        write_card(draft, card | record)


def export_graph(module: torch.nn.Module, path: Path, side: int = 64) -> None:
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but takes a tenth of the time and records no paths.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            module,
            (torch.zeros(1, 1, side, side),),
            path,
            dynamo=False,
            input_names=["low"],
            output_names=["high"],
            dynamic_axes={"low": {2: "h", 3: "w"}, "high": {2: "H", 3: "W"}},
        )


def build_own_network(config: dict[str, Any]) -> torch.nn.Module:
    options = dict(config)
    target = options.pop("_target_")
    if target not in OWN_NETWORKS:
        raise InputError(f"{target} is not one of medsr's networks, so it is not built from a card")
    module, _, name = target.rpartition(".")
    return getattr(import_module(module), name)(**options)


def load_upscaler(folder: Path) -> Upscaler:
    card = read_card(folder)
    network = build_own_network(card["network"])
    upscaler = Upscaler(network, card["scale"], self_ensemble=card.get("self_ensemble", False))
    upscaler.network.load_state_dict(load_file(folder / WEIGHTS_FILE))
    return upscaler.eval()
