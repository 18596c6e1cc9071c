import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from medsr.errors import InputError
from medsr.networks.card import read_card, write_card
from medsr.networks.export import build_own_network, load_upscaler, save_model
from medsr.networks.msffgan import Discriminator, Generator
from medsr.networks.upscaler import Upscaler
from medsr.transforms.degrade import bicubic_down
from medsr.upscaling.models import load_model
from medsr.upscaling.runtimes import torch_runtime

GENERATOR = {"_target_": "medsr.networks.msffgan.Generator", "channels": 8, "blocks": 2}
MSRAFFB = {"_target_": "medsr.networks.msraffb.MSRAFFBNet", "channels": 8, "blocks": 2}
CONFIGS = {
    "gms-x2": GENERATOR | {"scale": 2},
    "gms-x8": GENERATOR | {"scale": 8, "domain": "spatial"},
    "lean-x4": GENERATOR | {"scale": 4, "lean": True, "directions": [4]},
    "context-x2": GENERATOR | {"scale": 2, "context_after": 1},
    "lean-context-x4": GENERATOR | {"scale": 4, "lean": True, "blocks": 3, "context_after": 1},
    "msid-x4": GENERATOR | {"scale": 4, "block": "msid", "activation": "relu"},
    "msraffb-x4": MSRAFFB | {"scale": 4, "denoiser_channels": 8},
}


def as_if_trained(config):
    torch.manual_seed(0)
    upscaler = Upscaler(build_own_network(config), config["scale"])
    for parameter in upscaler.parameters():
        if not parameter.any():
            nn.init.normal_(parameter, std=0.3)
    return upscaler.eval().requires_grad_(False)


def up(images, scale):
    return functional.interpolate(images, scale_factor=scale, mode="bicubic", antialias=True)


@pytest.fixture(params=CONFIGS.values(), ids=CONFIGS)
def config(request):
    return request.param


def test_a_saved_model_gives_the_modules_output_at_any_size(config, tmp_path):
    upscaler, scale = as_if_trained(config), config["scale"]
    save_model(upscaler, tmp_path / "model", config)
    model, module = load_model(tmp_path, scale), torch_runtime(tmp_path / "model", "cpu")
    for shape in (1, 1), (5, 2), (37, 50), (801, 11), (9, 1100):  # the last two are tiled
        image = torch.rand(shape)
        expected = upscaler(image[None, None])[0, 0].numpy()
        assert expected.shape == (shape[0] * scale, shape[1] * scale)
        np.testing.assert_allclose(model.enlarge(image.numpy()), expected, atol=2e-5)
        np.testing.assert_allclose(module(image.numpy()), expected, atol=2e-5)


@pytest.mark.parametrize("value", [-1.024, 0.04, 3.0])
def test_a_constant_stays_constant_to_its_border(config, value):
    output = as_if_trained(config)(torch.full((1, 1, 20, 23), value))
    assert (output - value).abs().max() < 2e-4


def test_the_upscaler_follows_its_formula(config):
    upscaler, scale = as_if_trained(config), config["scale"]
    images = torch.rand(2, 1, 40, 40) * 3
    inner = (..., *[slice(9 * scale, -9 * scale)] * 2)
    out = up(images, scale) + upscaler.network(images)
    binomial = torch.tensor([1.0, 4, 6, 4, 1]) / 16
    smooth = torch.outer(binomial, binomial)[None, None]
    out += up(functional.conv2d(images - bicubic_down(out, scale), smooth, padding=2), scale)
    assert (upscaler(images) - out)[inner].abs().max() < 0.005 * upscaler.network(
        images
    ).abs().max()
    assert torch.allclose(upscaler.bicubic(images)[inner], up(images, scale)[inner], atol=1e-5)


def test_a_self_ensemble_turns_with_its_image_and_is_saved(config, tmp_path):
    upscaler, images = as_if_trained(config), torch.rand(1, 1, 21, 30)
    alone = (upscaler(images) + upscaler(images.flip(2, 3)).flip(2, 3)) / 2
    upscaler.self_ensemble = True
    assert torch.allclose(upscaler(images), alone, atol=2e-5)
    save_model(upscaler, tmp_path / "model", config)
    assert torch.allclose(load_upscaler(tmp_path / "model")(images), alone, atol=2e-5)
    graph = load_model(tmp_path, config["scale"])
    np.testing.assert_allclose(graph.enlarge(images[0, 0].numpy()), alone[0, 0], atol=2e-5)


def test_a_lean_generator_convolves_the_sub_bands():
    generator, images = as_if_trained(CONFIGS["lean-x4"]).network, torch.rand(2, 1, 16, 19)
    unfolded = generator.shallow(generator.domain(images) * generator.gains)
    error = generator._folded_shallow(images) - unfolded
    assert error[..., 1:-1, 1:-1].abs().max() < 1e-4


@pytest.mark.parametrize("name", ["gms-x2", "lean-x4", "msid-x4"])
def test_a_generator_sees_no_further_than_its_radius(name):
    generator = as_if_trained(CONFIGS[name]).network
    centre = generator.radius + 3
    images = torch.rand(1, 1, 2 * centre + 1, 2 * centre + 1, requires_grad=True)
    generator.phases(images)[..., centre, centre].sum().backward()
    assert (images.grad[0, 0].nonzero() - centre).abs().max() == generator.radius


def test_a_new_network_adds_nothing(config):
    network = Upscaler(build_own_network(config), config["scale"]).network
    assert not network(torch.rand(2, 1, 16, 16)).any()


def test_the_predicted_sub_bands_invert_to_the_residual():
    generator, images = as_if_trained(CONFIGS["gms-x2"]).network, torch.rand(2, 1, 16, 16)
    bands = generator.sub_bands(images)
    assert bands.shape == (2, 13, 32, 32)
    assert torch.allclose(generator.domain.inverse(bands), generator(images), atol=1e-5)


@pytest.mark.parametrize("name", ["gms-x2", "lean-x4", "msid-x4"])
def test_a_deeper_generator_inherits_its_parents_output(name):
    parent, images = as_if_trained(CONFIGS[name]).network, torch.rand(1, 1, 16, 16)
    child = build_own_network(CONFIGS[name] | {"blocks": 5})
    child.inherit(parent)
    assert isinstance(child, Generator)
    assert torch.allclose(child(images), parent(images), atol=1e-5)


def test_the_discriminator_has_eight_convolutions_on_sub_bands():
    discriminator = Discriminator()
    layers = [layer for layer in discriminator.modules() if isinstance(layer, nn.Conv2d)]
    assert [layer.out_channels for layer in layers] == [64, 64, 128, 128, 256, 256, 512, 512]
    assert layers[0].in_channels == 13
    assert discriminator(torch.rand(3, 1, 32, 32)).shape == (3, 1)


def test_a_card_cannot_name_code_to_run_or_a_format_from_the_future(tmp_path):
    folder = tmp_path / "model"
    save_model(as_if_trained(CONFIGS["gms-x2"]), folder, {"_target_": "pathlib.Path"})
    with pytest.raises(InputError, match="not one of medsr's networks"):
        load_upscaler(folder)
    with pytest.raises(InputError, match="trained for x2, not x4"):
        load_model(folder, 4)
    write_card(folder, read_card(folder) | {"format_version": 2})
    with pytest.raises(InputError, match="needs a newer medsr"):
        load_model(folder, 2)
