"""Interpolation, shipped and trained models, all behind one interface."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from medsr.choices import SCALES, check_choice
from medsr.errors import UsageError
from medsr.networks.card import GRAPH_FILE, find_model_folder, read_card
from medsr.regions import intensity_unit
from medsr.upscaling.threads import enlarge_each
from medsr.upscaling.tiles import in_tiles

INTERPOLATIONS = {
    "nearest": Image.Resampling.NEAREST,
    "bicubic": Image.Resampling.BICUBIC,
    "lanczos": Image.Resampling.LANCZOS,
}


@dataclass(frozen=True)
class Model:
    name: str
    scale: int
    enlarge: Callable[[np.ndarray], np.ndarray]
    """One float32 image to another. A learned model takes values over their `intensity_unit`."""
    learned: bool = False
    fingerprint: str = ""
    card: dict[str, Any] = field(default_factory=dict)

    def upscale(self, values: np.ndarray, modality: str, unit: float | None = None) -> np.ndarray:
        """Upscale finite (..., H, W) real-world values, one image per core. Thread-safe.

        Pass the whole series' `intensity_unit` as `unit` when feeding MR image by image.
        """
        values = np.asarray(values, np.float32)
        one = np.float32((unit or intensity_unit(values, modality)) if self.learned else 1)

        def enlarge(image: np.ndarray) -> np.ndarray:
            enlarged = self.enlarge(np.divide(image, one, order="C"))
            return np.multiply(enlarged, one, out=enlarged if enlarged.flags.writeable else None)

        return enlarge_each(values, enlarge, self.scale)


ModelChoice = Sequence[str | Path | Model] | Mapping[str, str | Path | Model]


def load_models(choices: ModelChoice, scale: int) -> dict[str, Model]:
    """Each model under the name that the user gave it."""
    if not isinstance(choices, Mapping):
        choices = {each.name if isinstance(each, Model) else str(each): each for each in choices}
    return {name: load_model(choice, scale) for name, choice in choices.items()}


def load_model(name: str | Path | Model, scale: int, *, threads_per_image: int = 1) -> Model:
    """Load an interpolation, a shipped model, or the folder of a model or a training run.

    One thread per image is quickest whenever there are as many images as cores.
    """
    enlarge: Callable[[np.ndarray], np.ndarray]
    if isinstance(name, Model):
        if name.scale != scale:
            raise UsageError(f"{name.name} is a x{name.scale} model, not x{scale}")
        return name
    check_choice("scale", scale, SCALES)
    if name in INTERPOLATIONS:
        enlarge = partial(_resize, factor=scale, method=INTERPOLATIONS[str(name)])
        return Model(str(name), scale, enlarge, fingerprint=str(name))
    folder = find_model_folder(name, scale)
    card = read_card(folder)
    if card["scale"] != scale:
        raise UsageError(f"{name} was trained for x{card['scale']}, not x{scale}")
    fingerprint = hashlib.sha256((folder / GRAPH_FILE).read_bytes()).hexdigest()[:16]
    enlarge = _runtime(folder.resolve(), fingerprint, threads_per_image)
    if card["radius"] is not None:
        enlarge = partial(in_tiles, enlarge=enlarge, scale=scale, radius=card["radius"])
    return Model(str(name), scale, enlarge, learned=True, fingerprint=fingerprint, card=card)


def consistency_error(low: np.ndarray, high: np.ndarray) -> float:
    """The RMS of the input minus the output brought back down, in the values' own unit."""
    low, high = (np.asarray(a, np.float32).reshape(-1, *a.shape[-2:]) for a in (low, high))
    factor = low.shape[-1] / high.shape[-1]
    down = np.stack([_resize(image, factor, Image.Resampling.BICUBIC) for image in high])
    return float(np.sqrt(np.mean(np.square(low - down, dtype=np.float64))))


@lru_cache(maxsize=4)
def _runtime(folder: Path, fingerprint: str, threads: int) -> Callable[[np.ndarray], np.ndarray]:
    """Kept between calls for as long as the folder holds the same weights."""
    from medsr.upscaling.runtimes import best_runtime

    return best_runtime(folder, threads)


def _resize(image: np.ndarray, factor: float, method: Image.Resampling) -> np.ndarray:
    """Pillow's bicubic equals torch's with `antialias=True`, which the protocol names."""
    height, width = image.shape
    size = round(width * factor), round(height * factor)
    return np.asarray(Image.fromarray(image).resize(size, method))
