"""Any timm model as four feature maps, at strides 4 to 32."""

import inspect
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import timm
import torch
from timm.models import ConvNeXt, FeatureHooks
from torch import Tensor, nn
from torch.nn import functional

from slipcli.detector.network import Network
from slipcli.errors import SlipError, suggest
from slipcli.modeling.weights import loading_weights

STRIDES = (4, 8, 16, 32)
_ANY_IMAGE_SIZE = {"dynamic_img_size": True, "dynamic_img_pad": True, "strict_img_size": False}


class Backbone(nn.Module):
    """Holds the whole timm model less its classifier, so that an exported state dict loads in timm as it is."""

    def __init__(self, network: Network, *, pretrained: bool = False, drop_path: float = 0) -> None:
        super().__init__()
        name = network.backbone
        self.timm: Any = _create(name, pretrained=pretrained, drop_path=drop_path)
        if not hasattr(self.timm, "feature_info"):
            raise SlipError(f"timm's '{name}' has no intermediate features to build a pyramid on. Choose another.")
        self._stages = list(self.timm.feature_info)[-len(STRIDES) :]
        self.widths = [stage["num_chs"] for stage in self._stages]
        self.widths[:0] = self.widths[:1] * (len(STRIDES) - len(self.widths))
        self._is_convnext = isinstance(self.timm, ConvNeXt)
        self._is_normalised = network.normalised
        if network.depths:
            self._keep_first_blocks(network.depths)
        self._hooks = None
        if not hasattr(self.timm, "forward_intermediates"):
            self._hooks = FeatureHooks(self._stages, self.timm.named_modules())

    def forward(self, images: Tensor) -> list[Tensor]:
        if self._hooks:
            self.timm.forward_features(images)
            maps: list[Any] = list(self._hooks.get_output(images.device).values())
        else:
            maps = self.timm.forward_intermediates(images, indices=len(self._stages), intermediates_only=True)
        if self._is_convnext:
            final_norm = getattr(self.timm.head, "norm", self.timm.norm_pre)
            maps[-1] = final_norm(maps[-1])  # per pixel, as in the released detector
        if self._is_normalised:
            maps = [functional.layer_norm(own.movedim(1, -1), own.shape[1:2]).movedim(-1, 1) for own in maps]
        maps[:0] = maps[:1] * (len(STRIDES) - len(maps))
        # A plain ViT has one stride throughout, so its maps are resampled.
        sizes = [(images.shape[2] // stride, images.shape[3] // stride) for stride in STRIDES]
        return [
            feature if feature.shape[2:] == size else functional.interpolate(feature, size, mode="bilinear")
            for feature, size in zip(maps, sizes, strict=True)
        ]

    def _keep_first_blocks(self, depths: tuple[int, ...]) -> None:
        if not self._is_convnext:
            raise SlipError("model.depths shortens a ConvNeXt, and model.backbone is none. Set model.depths to null.")
        for stage, depth in zip(self.timm.stages, depths, strict=True):
            stage.blocks = stage.blocks[:depth]

    def freeze(self, names: Iterable[str] = ()) -> None:
        """These modules, and those that only a classifier would use: they get no gradient, and DDP would wait."""
        parameters = [parameter for parameter in self.parameters() if parameter.requires_grad]
        was_training = self.training
        try:
            total = torch.stack([feature.sum() for feature in self.eval()(torch.zeros(1, 3, 64, 96))]).sum()
        except (AssertionError, RuntimeError) as error:
            raise SlipError(f"model.backbone takes images of one size only ({error}). Choose another.") from None
        for parameter, gradient in zip(
            parameters, torch.autograd.grad(total, parameters, allow_unused=True), strict=True
        ):
            parameter.requires_grad_(gradient is not None)
        self.train(was_training)
        modules = dict(self.timm.named_modules())
        for name in names:
            if name not in modules:
                raise SlipError(f"model.frozen: the backbone has no module '{name}'. {suggest(name, modules)}")
            modules[name].requires_grad_(False)

    def load_file(self, path: Path) -> None:
        """From timm's layout or the original authors'. timm itself would let missing weights pass."""
        with loading_weights(path):
            weights = timm.models.load_state_dict(str(path))
            if convert := getattr(sys.modules[type(self.timm).__module__], "checkpoint_filter_fn", None):
                weights = weights if weights.keys() >= self.timm.state_dict().keys() else convert(weights, self.timm)
            missing = self.timm.load_state_dict(weights, strict=False).missing_keys
        if missing:
            lacks = f"lacks {len(missing)} of the backbone's weights, such as '{missing[0]}'"
            raise SlipError(f"{path} {lacks}. Check that it is for the backbone that the recipe names.")


def _create(name: str, *, pretrained: bool, drop_path: float) -> Any:
    if not timm.is_model(name):
        raise SlipError(f"timm has no backbone called '{name}'. {suggest(name.split('.')[0], timm.list_models())}")
    with loading_weights(name):
        with torch.device("meta"):
            accepted = inspect.signature(type(timm.create_model(name))).parameters
        options: dict[str, Any] = {key: value for key, value in _ANY_IMAGE_SIZE.items() if key in accepted}
        return timm.create_model(
            name, pretrained=pretrained, num_classes=0, drop_path_rate=drop_path or None, **options
        )
