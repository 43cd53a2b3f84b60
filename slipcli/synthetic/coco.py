"""Rendered pictures as a COCO data set."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from slipcli.files import write_json
from slipcli.progress import track
from slipcli.structures.objects import Objects

JPEG: dict[str, Any] = {"format": "JPEG", "quality": 92, "subsampling": 0}

Render = Callable[[np.random.Generator], tuple[Image.Image, Objects]]


def write_coco(
    path: Path, render: Render, count: int, seed: int, categories: Iterable[str], *, with_attributes: bool = True
) -> None:
    """Write a COCO file of `count` pictures, with their JPEGs in `images/` beside it."""
    folder = path.parent / "images"
    folder.mkdir(parents=True, exist_ok=True)
    category_ids = {name: number for number, name in enumerate(categories, 1)}
    images = []
    annotations: list[dict[str, Any]] = []
    for number in track(range(1, count + 1), f"Rendering {path.stem}", count):
        image, objects = render(np.random.default_rng([seed, number]))
        name = f"{path.stem}-{number:05}.jpg"
        image.save(folder / name, **JPEG)
        images.append({"id": number, "file_name": name, "width": image.width, "height": image.height})
        for record, (width, height) in zip(objects.records(), objects.sizes.round(1).tolist(), strict=True):
            annotation = {
                "id": len(annotations) + 1,
                "image_id": number,
                "category_id": category_ids[record["category"]],
                "bbox": [*record["box"][:2], width, height],
                "area": round(width * height, 2),
                "iscrowd": 0,
            }
            if "corners" in record:
                annotation["corners"] = np.ravel(record["corners"]).tolist()
            annotations.append(annotation | ({"attributes": record["attributes"]} if with_attributes else {}))
    listed = [{"id": number, "name": name} for name, number in category_ids.items()]
    write_json(path, {"images": images, "annotations": annotations, "categories": listed}, indent=None)
