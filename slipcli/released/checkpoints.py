"""Reading the authors' files without running what is pickled in them, and renaming their weights."""

import argparse
import math
import pickle
import re
from pathlib import Path

import torch
from torch import Tensor

from slipcli.detector.pyramid import BINS
from slipcli.errors import SlipError

Weights = dict[str, Tensor]

_BACKBONE = {
    r"downsample_layers\.0\.": "stem.",
    r"downsample_layers\.(\d)\.": r"stages.\1.downsample.",
    r"stages\.(\d)\.(\d+)\.gamma": r"stages.\1.blocks.\2.gamma",
    r"stages\.(\d)\.(\d+)\.dwconv\.": r"stages.\1.blocks.\2.conv_dw.",
    r"stages\.(\d)\.(\d+)\.norm\.": r"stages.\1.blocks.\2.norm.",
    r"stages\.(\d)\.(\d+)\.pwconv(\d)\.": r"stages.\1.blocks.\2.mlp.fc\3.",
    r"(?:norm|norms\.3)\.": "head.norm.",  # one tensor under two names
}
_DETECTOR = {
    **{rf"backbone\.{old}": f"backbone.timm.{new}" for old, new in _BACKBONE.items()},
    r"neck\.lateral_convs\.(\d)\.conv\.": r"neck.inner_blocks.\1.0.",
    r"neck\.fpn_convs\.(\d)\.conv\.": r"neck.layer_blocks.\1.0.",
    r"rpn_head\.rpn_conv\.": "proposer.conv.",
    r"rpn_head\.rpn_cls\.": "proposer.objectness.",
    r"rpn_head\.rpn_reg\.": "proposer.offsets.",
    r"roi_head\.bbox_head\.shared_fcs\.0\.": "head.first.",
    r"roi_head\.bbox_head\.shared_fcs\.1\.": "head.second.",
    r"roi_head\.bbox_head\.fc_cls\.": "head.embedding.",
    r"roi_head\.bbox_head\.fc_reg\.": "head.offsets.",
    r"roi_head\.bbox_head\.logit_scale": "head.logit_scale",
    r"text_encoder\.": "text.",
}


def read_checkpoint(path: Path) -> Weights:
    try:
        with torch.serialization.safe_globals([argparse.Namespace]):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except OSError:
        raise
    except pickle.UnpicklingError as error:
        found = re.search(r"GLOBAL (\S+)", str(error))
        what = f"holds the pickled object {found[1]}, and slip runs no pickled code" if found else "is not a checkpoint"
        raise SlipError(f"{path} {what}. Give a file that the SLIP-RS authors released.") from None
    except Exception:  # torch has no one error for a damaged file
        raise SlipError(f"{path} is cut short, or is not a PyTorch checkpoint. Download it again.") from None
    weights = content.get("state_dict", content.get("model")) if isinstance(content, dict) else None
    if not isinstance(weights, dict) or not all(isinstance(tensor, Tensor) for tensor in weights.values()):
        raise SlipError(f"{path} has no weights under 'model' or 'state_dict', so it is not a SLIP-RS checkpoint.")
    return {name.removeprefix("module."): tensor.float() for name, tensor in weights.items()}


def is_detector(weights: Weights) -> bool:
    return "rpn_head.rpn_conv.weight" in weights


def teacher_weights(released: Weights) -> Weights:
    """The file's q, k and v already include the LoRA update."""
    return {
        f"clip.{name}" if name.startswith(("visual.", "logit_scale")) else f"clip.text.{name}": tensor
        for name, tensor in _fused_attention(released, add_lora=False).items()
    }


def detector_weights(released: Weights, teacher: Weights) -> Weights:
    """The authors' detector takes its text tower's q, k and v from the teacher, and adds the LoRA update again."""
    lent = {
        f"text_encoder.{name}": own for name, own in teacher.items() if re.match(r"transformer.*_proj\.weight", name)
    }
    weights = {_renamed(name): tensor for name, tensor in _fused_attention(lent | released, add_lora=True).items()}
    weights.pop("text.logit_scale", None)
    for name in ("proposer.objectness.weight", "proposer.offsets.weight"):
        weights[name] = weights[name].flatten(1)
    # slip pools regions channels last.
    weights["head.first.weight"] = weights["head.first.weight"].unflatten(1, (-1, BINS * BINS)).mT.flatten(1)
    return weights


def _renamed(name: str) -> str:
    return next((re.sub(old, new, name, count=1) for old, new in _DETECTOR.items() if re.match(old, name)), name)


def _fused_attention(released: Weights, *, add_lora: bool) -> Weights:
    weights = {
        name.replace(".attn.proj.", ".attn.out_proj."): tensor
        for name, tensor in released.items()
        if not re.search(r"\.attn\.[qkv]_proj\.", name)
    }

    def projection(prefix: str) -> Tensor:
        if not add_lora:
            return released[f"{prefix}.weight"]
        down, up = released[f"{prefix}.w_lora_A"], released[f"{prefix}.w_lora_B"]
        return released[f"{prefix}.weight"] + up @ down / math.sqrt(len(down))

    for block in (name.removesuffix(".q_proj.bias") for name in released if name.endswith(".attn.q_proj.bias")):
        weights[f"{block}.in_proj_weight"] = torch.cat([projection(f"{block}.{part}_proj") for part in "qkv"])
        weights[f"{block}.in_proj_bias"] = torch.cat([released[f"{block}.{part}_proj.bias"] for part in "qkv"])
    return weights
