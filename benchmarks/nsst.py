"""NSST forward and inverse on a 512x512 image, beside a shearlet package and a NumPy FFT."""

import numpy as np
import torch
from alpha_transform import AlphaShearletTransform

from benchmarks.timing import Ratio, race
from medsr.transforms.nsst import NSST

SIDE = 512
JOB = f"NSST forward and inverse, {SIDE}x{SIDE}"


def measure() -> list[Ratio]:
    image = np.random.default_rng(0).random((SIDE, SIDE), np.float32)
    return [_beside_a_package(image), _beside_numpy(image)]


def _beside_a_package(image: np.ndarray) -> Ratio:
    """Its 13 bands are a low one and two levels of six. A tight frame has the quickest inverse."""
    theirs = AlphaShearletTransform(SIDE, SIDE, [1, 1], real=True, parseval=True, verbose=False)

    def round_trip() -> np.ndarray:
        return theirs.adjoint_transform(theirs.transform(image, do_norm=False), do_norm=False)

    nsst = NSST((6, 6))
    assert nsst.bands == len(theirs.indices)
    np.testing.assert_allclose(round_trip().real, image, atol=1e-4)
    return race(JOB, "alpha-transform, on FFTW", lambda: _ours(nsst, image), round_trip, rounds=10)


def _beside_numpy(image: np.ndarray) -> Ratio:
    nsst = NSST()
    responses = np.fft.rfft2(nsst.kernels[:, 0].numpy(), (SIDE, SIDE))

    def round_trip() -> np.ndarray:
        return np.fft.irfft2(np.fft.rfft2(image) * responses).sum(axis=0)

    beside = "our own kernels by NumPy's real FFT, in float32"
    return race(JOB, beside, lambda: _ours(nsst, image), round_trip, rounds=20)


def _ours(nsst: NSST, image: np.ndarray) -> torch.Tensor:
    return nsst.inverse(nsst(torch.from_numpy(image)[None, None]))
