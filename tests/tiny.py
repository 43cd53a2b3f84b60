"""Recipes for real models that are small enough to train in a test."""

import yaml

SMALL_CLIP = {
    "embed_dim": 16,
    "vision_cfg": {"layers": 2, "width": 32, "head_width": 16, "patch_size": 8},
    "text_cfg": {"width": 16, "heads": 2, "layers": 2},
    "quick_gelu": True,
}


def teacher_recipe(path, data, **changes):
    recipe = {
        "sources": [{"data": str(data)}],
        "model": {"custom": SMALL_CLIP, "weights": "none"},
        "crop": {"size": 32},
        "schedule": {"steps": 4, "batch_size": 8, "learning_rate": 3e-3},
        "runtime": {"precision": "fp32"},
    }
    path.write_text(yaml.safe_dump(recipe | changes))
    return path


def detector_recipe(path, data, teacher, **changes):
    recipe = {
        "teacher": teacher and str(teacher),
        "sources": [{"data": str(data)}],
        "model": {
            "backbone": "test_convnext",
            "weights": "none",
            "pyramid_width": 16,
            "head_width": 32,
            "proposals": 50,
        },
        "images": {"size": 128},
        "prompts": {"cached": 0},
        "sampling": {"anchors": 32, "regions": 32},
        "schedule": {"steps": 4, "batch_size": 2, "learning_rate": 1e-3},
        "runtime": {"precision": "fp32"},
    }
    path.write_text(yaml.safe_dump(recipe | changes))
    return path
