"""Slices as pictures inside a page: hung upright, windowed, and embedded so nothing is fetched."""

import base64
import io
import math
from typing import Any, NamedTuple

import jinja2
import numpy as np
from PIL import Image

from medsr.evaluation.anatomy import erode
from medsr.evaluation.filters import smooth

# Right and down on screen are the patient's left, back and feet, all negative in RAS.
_RAS_ON_SCREEN = -1
_BLUE, _WHITE, _RED = (33, 102, 172), (247, 247, 247), (178, 24, 43)
_SIGNED_PALETTE = np.concatenate(
    [np.linspace(_BLUE, _WHITE, 128)[:-1], np.linspace(_WHITE, _RED, 128), [(0, 0, 0)]]
).astype(np.uint8)
_INK = 255  # the palette's last entry
SKIN_PX = 14  # the skin has the largest errors and the least to look at

Box = tuple[slice, slice]


class Picture(NamedTuple):
    uri: str
    aspect: float
    """Width over height, in millimetres."""


def upright(image: np.ndarray, affine: np.ndarray) -> tuple[np.ndarray, bool]:
    """Hang (..., H, W) as radiologists expect; also say whether rows and columns changed places."""
    down, across = (int(np.abs(affine[:3, axis]).argmax()) for axis in (0, 1))
    for axis, world in enumerate((down, across)):
        if affine[world, axis] * _RAS_ON_SCREEN < 0:
            image = np.flip(image, axis - 2)
    return (image.swapaxes(-2, -1), True) if down < across else (image, False)


class Easel(NamedTuple):
    """Draws the images of one scan, each the same way up and in the same proportions."""

    affine: np.ndarray
    spacing_mm: tuple[float, float]

    def grey(self, shades: np.ndarray, outlined: list[Box] | None = None) -> Picture:
        """Shades run from 0 to 1."""
        pixels = np.rint(255 * np.clip(shades, 0, 1)).astype(np.uint8)
        return self._picture(_outline(pixels, outlined or [], 255))

    def signed(self, shades: np.ndarray, outlined: list[Box] | None = None) -> Picture:
        """Shades run from -1, blue, to 1, red."""
        pixels = np.rint(127 * (np.clip(shades, -1, 1) + 1)).astype(np.uint8)
        return self._picture(_outline(pixels, outlined or [], _INK), _SIGNED_PALETTE)

    def _picture(self, pixels: np.ndarray, palette: np.ndarray | None = None) -> Picture:
        height_mm, width_mm = np.multiply(pixels.shape, self.spacing_mm)
        hung, swapped = upright(pixels, self.affine)
        image, file = Image.fromarray(hung), io.BytesIO()
        if palette is not None:
            image.putpalette(palette.tobytes())
        image.save(file, "PNG", compress_level=3)
        aspect = height_mm / width_mm if swapped else width_mm / height_mm
        return Picture(data_uri(file.getvalue(), "image/png"), float(aspect))


def busiest_box(interest: np.ndarray, body: np.ndarray, side: int, multiple: int = 1) -> Box:
    """The square that holds the most `interest`, starting at a multiple of `multiple`."""
    side = min(side, math.ceil(min(interest.shape) * 2 / 3))
    interest = np.where(erode(body, SKIN_PX), interest, interest / 100)
    # The frame of zeros keeps the mirrored border from counting twice.
    density = smooth(np.pad(interest, side), side / 5)[side:-side, side:-side]
    row, column = np.unravel_index(density.argmax(), interest.shape)

    def span(centre: int, length: int) -> slice:
        start = min(max(centre - side // 2, 0), length - side) // multiple * multiple
        return slice(start, start + side)

    return span(int(row), interest.shape[0]), span(int(column), interest.shape[1])


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def render(template: str, **content: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("medsr.evaluation"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(content)


def _outline(pixels: np.ndarray, boxes: list[Box], ink: int) -> np.ndarray:
    """Draw around the boxes; those that overlap share one outline."""
    if not boxes:
        return pixels
    covered = np.zeros(pixels.shape, bool)
    for box in boxes:
        covered[box] = True
    # Two pixels wide on large images, so that the line survives being shown smaller.
    width = 1 + max(pixels.shape) // 300
    around = np.pad(covered, width)
    inside = around[2 * width :, width:-width] & around[: -2 * width, width:-width]
    inside &= around[width:-width, 2 * width :] & around[width:-width, : -2 * width]
    return np.where(covered & ~inside, np.uint8(ink), pixels)
