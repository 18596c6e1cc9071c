import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from medsr.errors import UsageError
from medsr.networks.card import CONTEXT_CELL
from medsr.networks.context import Context, _blend
from medsr.networks.msffgan import Generator
from medsr.networks.upscaler import Upscaler
from medsr.upscaling.tiles import in_tiles


def as_if_trained(module):
    for parameter in module.parameters():
        if not parameter.any():
            nn.init.normal_(parameter)
    return module.eval().requires_grad_(False)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("pixels", [1, 15, 16, 17, 100])
def test_cells_are_blended_linearly(pixels):
    cells = torch.rand(1, 1, -(-pixels // CONTEXT_CELL))
    expected = functional.interpolate(cells, scale_factor=CONTEXT_CELL, mode="linear")
    assert torch.allclose(cells @ _blend(pixels, cells, 2).T, expected[..., :pixels], atol=1e-6)


def test_a_context_sees_as_far_as_its_radius_and_no_further():
    context, reaches = as_if_trained(Context(4)), []
    for column in range(80, 80 + CONTEXT_CELL):
        features = torch.rand(1, 4, 3, 200, requires_grad=True)
        context(features)[..., column].sum().backward()
        reaches.append((features.grad.nonzero()[:, 3] - column).abs().max())
    assert max(reaches) == Context.radius


@pytest.mark.parametrize("self_ensemble", [False, True])
@pytest.mark.parametrize("shape", [(20, 1100), (1037, 19), (723, 741)])
def test_tiles_give_the_whole_images_result(shape, self_ensemble):
    generator = Generator(2, channels=4, blocks=2, lean=True, directions=[4], context_after=1)
    upscaler = as_if_trained(Upscaler(generator, 2, self_ensemble=self_ensemble))

    def enlarge(image):
        return upscaler(torch.from_numpy(image)[None, None])[0, 0].numpy()

    image = torch.rand(shape).numpy()
    tiled = in_tiles(image, enlarge=enlarge, scale=2, radius=upscaler.radius)
    np.testing.assert_allclose(tiled, enlarge(image), atol=1e-5)


@pytest.mark.parametrize("lean", [False, True])
@pytest.mark.parametrize("parents_context", [0, 1])
def test_a_child_with_a_context_inherits_its_parents_output(lean, parents_context):
    options = {"channels": 8, "lean": lean}
    parent = as_if_trained(Generator(2, blocks=2, context_after=parents_context, **options))
    child, images = Generator(2, blocks=3, context_after=1, **options), torch.rand(1, 1, 20, 35)
    child.inherit(parent)
    assert torch.allclose(child(images), parent(images), atol=1e-5)


@pytest.mark.parametrize("place", [-1, 4])
def test_a_context_outside_the_blocks_is_refused(place):
    with pytest.raises(UsageError, match="between two of the 4 blocks"):
        Generator(2, blocks=4, context_after=place)
