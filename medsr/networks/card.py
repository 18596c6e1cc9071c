"""A model is a folder: an ONNX graph, the same weights as safetensors, and a versioned card."""

import json
from pathlib import Path
from typing import Any

from medsr.errors import InputError

FORMAT_VERSION = 1
CARD_FILE = "card.json"
GRAPH_FILE = "model.onnx"
WEIGHTS_FILE = "model.safetensors"
# A generator's context pools over cells of this many pixels, counted from the image's corner.
CONTEXT_CELL = 16
SHIPPED_FOLDER = Path(__file__).parents[1] / "models"


def shipped_names() -> list[str]:
    return sorted(
        {card.parent.name.split("-x")[0] for card in SHIPPED_FOLDER.glob(f"*/{CARD_FILE}")}
    )


def find_model_folder(name: str | Path, scale: int) -> Path:
    """The folder of a shipped model's name, of a training run, or of a model itself."""
    if name in shipped_names():
        shipped = SHIPPED_FOLDER / f"{name}-x{scale}"
        if not shipped.is_dir():
            raise InputError(f"the {name} model is not shipped at x{scale}")
        return shipped
    for folder in Path(name), Path(name) / "model":
        if (folder / CARD_FILE).is_file():
            return folder
    raise InputError(
        f"{name}: not a model. Give {', '.join(shipped_names())}, bicubic, "
        "or the folder of a finished training run"
    )


def read_card(folder: Path) -> dict[str, Any]:
    path = folder / CARD_FILE
    try:
        card = json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON ({error})") from error
    if not isinstance(card, dict) or not {"format_version", "scale", "radius"} <= card.keys():
        raise InputError(f"{path}: not a medsr model card")
    if card["format_version"] != FORMAT_VERSION:
        raise InputError(f"{path}: model format {card['format_version']} needs a newer medsr")
    return card


def write_card(folder: Path, card: dict[str, Any]) -> None:
    text = json.dumps({"format_version": FORMAT_VERSION} | card, indent=2)
    (folder / CARD_FILE).write_text(text + "\n", encoding="utf-8")
