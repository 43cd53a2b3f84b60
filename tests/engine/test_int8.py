"""Graphs in integers, against the PyTorch layers that they were made from."""

import numpy as np
import pytest
import torch
from PIL import Image
from torch import nn

from slipcli.engine import runtime
from slipcli.engine.int8 import write_int8
from slipcli.engine.tracing import example_pixels, write_graph

pytestmark = pytest.mark.skipif(runtime.best_precision() != "bf16", reason="slip uses int8 only on a CPU with bf16")


def maps_of(layers, image):
    return [layers((image.movedim(-1, 0)[None] - 128.0) / 64)]


def in_integers(layers, folder):
    write_graph(layers, maps_of, [(example_pixels(64, 80), (0, 1))], folder / "floats.xml")
    write_int8(folder / "floats.xml", folder / "integers.xml")
    return folder / "integers.xml"


@torch.no_grad()
def test_integers_give_pytorchs_maps_though_one_channel_dwarfs_the_others(scene, tmp_path):
    torch.manual_seed(0)
    layers = nn.Sequential(nn.Conv2d(3, 16, 2, 2), nn.Conv2d(16, 32, 1), nn.GELU(), nn.Conv2d(32, 8, 3, padding=1))
    layers[0].weight[0] *= 100
    layers[1].weight[:, 0] /= 100
    path, pixels = in_integers(layers, tmp_path), np.array(Image.open(scene).convert("RGB"))
    (found,), (wanted,) = runtime.Graph(path, "int8")(pixels), maps_of(layers, torch.from_numpy(pixels))
    assert np.std(found - wanted.numpy()) < 0.05 * wanted.std()
    assert sum(node.get_type_name() == "FakeQuantize" for node in runtime.read_graph(path).get_ops()) == 2


@torch.no_grad()
def test_a_network_that_rounding_would_spoil_stays_in_floats(tmp_path):
    """Its result is the small difference between two large channels."""
    layers = nn.Sequential(nn.Conv2d(3, 2, 2, 2), nn.GELU(), nn.Conv2d(2, 1, 1))
    layers[0].weight[:] = 1
    layers[0].weight[1, 0, 0, 0] = 1.01
    layers[2].weight[:] = torch.tensor([1.0, -1.0]).view(1, 2, 1, 1)
    assert not in_integers(layers, tmp_path).exists()
