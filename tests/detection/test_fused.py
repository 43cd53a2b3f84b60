import pytest
import timm
import torch

from slipcli.detector import fused


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="torch was built without oneDNN")
@pytest.mark.parametrize("conv_mlp", [False, True])
@torch.no_grad()
def test_fused_stages_equal_timms(conv_mlp, monkeypatch):
    monkeypatch.setattr(fused, "HIDDEN_VALUES_AT_ONCE", 1)
    torch.manual_seed(0)
    model = timm.create_model("test_convnext", conv_mlp=conv_mlp, act_layer="gelu").eval()
    for parameter in model.parameters():
        parameter.normal_(std=0.3)
    images = torch.randn(2, 3, 96, 160)
    assert fused.can_fuse(model, images)
    expected = model.forward_intermediates(images, intermediates_only=True)
    torch.testing.assert_close(fused.fused_maps(model, images), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("change", [{"use_grn": True}, {"act_layer": "gelu_tanh"}, {"norm_layer": "rmsnorm2d"}])
@torch.no_grad()
def test_other_kinds_of_block_are_left_to_timm(change):
    model = timm.create_model("test_convnext", **{"act_layer": "gelu", "conv_mlp": True} | change).eval()
    assert not fused.can_fuse(model, torch.zeros(1, 3, 32, 32))
