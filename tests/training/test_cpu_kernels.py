import pytest
import torch
from open_clip.transformer import Attention
from timm.layers import Mlp
from torch import nn

from slipcli.modeling import cpu_kernels


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (nn.Conv2d(5, 5, 7, padding=3, groups=5), (3, 5, 9, 4)),
        (nn.Linear(6, 4), (3, 50, 6)),
        (Attention(8, 2), (3, 50, 8)),
        (Mlp(6, 24), (2, 20, 11, 6)),
    ],
)
def test_outputs_and_gradients_equal_torchs(layer, shape, monkeypatch):
    monkeypatch.setattr(cpu_kernels, "MAX_HIDDEN_VALUES", 24 * 150)
    inputs, usual_type = torch.randn(shape, dtype=torch.float64, requires_grad=True), type(layer.double())

    def results():
        output = layer(inputs)
        return output, torch.autograd.grad(output.square().sum(), [inputs, *layer.parameters()])

    wanted = results()
    cpu_kernels.use_cpu_kernels(layer)
    assert type(layer) is not usual_type
    torch.testing.assert_close(results(), wanted)
