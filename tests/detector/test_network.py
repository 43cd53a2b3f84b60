import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from torch.nn import functional
from torchvision.ops import roi_align

from slipcli.detector.backbone import Backbone
from slipcli.detector.model import Detector
from slipcli.detector.network import Network
from slipcli.detector.pooling import pool
from slipcli.detector.pyramid import Pyramid
from slipcli.detector.rpn import Proposals
from slipcli.errors import SlipError


def random_maps(height=512, width=768):
    torch.manual_seed(0)
    return [torch.randn(2, 3, height // stride, width // stride, requires_grad=True) for stride in (4, 8, 16, 32, 64)]


def assert_same_with_gradients(found, wanted, maps):
    torch.testing.assert_close(found, wanted, atol=1e-4, rtol=1e-4)
    pull = torch.randn_like(found)
    gradients = (torch.autograd.grad(output, maps, pull, materialize_grads=True) for output in (found, wanted))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_pooling_equals_torchvision():
    maps = random_maps()
    corners = torch.rand(200, 2, 2) * torch.tensor([768, 512])
    corners[:100, 1] = corners[:100, 0] + torch.rand(100, 2) * 60 + 0.1
    boxes = torch.cat([corners.amin(dim=1), corners.amax(dim=1)], dim=1)
    boxes = torch.cat([boxes, torch.tensor([[0, 0, 768, 512], [0, 5, 768, 7], [-40, -40, 30, 30], [8, 8, 64, 64]])])
    images = torch.randint(2, (len(boxes),))
    wanted = []
    for box, image in zip(boxes, images, strict=True):
        level = int(torch.log2((box[2:] - box[:2]).prod().sqrt() / 56).floor().clamp(0, 3))
        pooled = roi_align(maps[level][image][None], [box[None]], 7, 1 / (4 * 2**level), aligned=True)
        wanted.append(pooled.permute(0, 2, 3, 1).flatten())
    assert_same_with_gradients(pool(Pyramid(maps), boxes, images), torch.stack(wanted), maps)


def test_patches_give_the_dense_convolution():
    maps, kernel = random_maps(64, 128), torch.randn(5, 3, 3, 3)
    cells = [
        (i, n, y, x)
        for n, own in enumerate(maps)
        for i in (0, 1)
        for y in range(own.shape[2])
        for x in range(own.shape[3])
    ]
    found = Pyramid(maps).patches(*torch.tensor(cells).T) @ kernel.permute(0, 2, 3, 1).flatten(1).T
    dense = [functional.conv2d(own, kernel, padding=1).permute(0, 2, 3, 1).flatten(0, 2) for own in maps]
    assert_same_with_gradients(found, torch.cat(dense), maps)


@pytest.mark.parametrize(
    "name",
    ["test_convnext", "test_resnet", "test_vit", "mobilenetv3_small_050", "dla46_c", "swin_tiny_patch4_window7_224"],
)
def test_any_kind_of_timm_model_gives_four_maps(name):
    backbone = Backbone(Network(backbone=name))
    backbone.freeze()
    maps = backbone(torch.randn(2, 3, 96, 160))
    shapes = [(2, width, 96 // s, 160 // s) for width, s in zip(backbone.widths, (4, 8, 16, 32), strict=True)]
    assert [own.shape for own in maps] == shapes
    sum(own.sum() for own in maps).backward()
    assert all(own.grad is not None for own in backbone.parameters() if own.requires_grad)


def test_backbone_weights_from_a_file(tmp_path):
    source = timm.create_model("test_convnext")
    save_file(source.state_dict(), tmp_path / "right.safetensors")
    save_file(timm.create_model("test_resnet").state_dict(), tmp_path / "wrong.safetensors")
    backbone = Backbone(Network(backbone="test_convnext"))
    backbone.load_file(tmp_path / "right.safetensors")
    assert torch.equal(backbone.timm.stem[0].weight, source.stem[0].weight)
    for name in ("wrong.safetensors", "absent.safetensors"):
        with pytest.raises(SlipError, match=name):
            backbone.load_file(tmp_path / name)


def test_a_backbone_of_fixed_size_is_refused():
    with pytest.raises(SlipError, match="one size only"):
        Backbone(Network(backbone="maxvit_pico_rw_256")).freeze()


def test_averaged_over_all_poses_a_region_looks_the_same_in_the_mirror(detector_folder, monkeypatch):
    detector = Detector.load(detector_folder, "cpu")
    image = np.random.default_rng(0).integers(256, size=(64, 96, 3), dtype=np.uint8)

    def region(pixels, box, poses):
        monkeypatch.setattr(detector.proposer, "select", lambda *_: [Proposals(torch.tensor([box]), None, None)])
        return detector.regions([pixels], poses)[0]

    for poses in (1, 8):
        plain, mirrored = region(image, [10.0, 8, 40, 50], poses), region(image[::-1].copy(), [10.0, 14, 40, 56], poses)
        assert np.allclose(plain.embeddings, mirrored.embeddings, atol=1e-5) == (poses == 8)
    np.testing.assert_allclose(plain.boxes[:, [1, 3]], 64 - mirrored.boxes[:, [3, 1]], atol=1e-3)


def test_a_shortened_backbone_is_timms_own_with_those_depths():
    shortened = Backbone(Network(backbone="test_convnext", depths=(1, 1, 2, 1)))
    timm.create_model("test_convnext", num_classes=0, depths=(1, 1, 2, 1)).load_state_dict(shortened.timm.state_dict())
    with pytest.raises(SlipError, match="shortens a ConvNeXt"):
        Backbone(Network(backbone="test_resnet", depths=(1, 1, 1, 1)))
