"""Writing COCO that pycocotools loads, and from which packing gives the same shards again."""

import json
import re
import shutil
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path, PurePosixPath
from tempfile import TemporaryFile
from typing import Any

from slipcli.data.dataset import Dataset
from slipcli.data.formats.coco_file import OWN_KEY, SCENE_FIELDS
from slipcli.data.formats.folders import Locator, is_image
from slipcli.data.sample import Sample
from slipcli.errors import SlipError
from slipcli.files import atomic, format_version
from slipcli.structures.objects import DECIMALS
from slipcli.structures.scene import Scene, fingerprint

_UNSAFE = re.compile(r'[\x00-\x1f<>:"|?*\ud800-\udfff]|^\.')
_MAX_NAME_BYTES = 200


def write_coco(path: Path, data: Dataset, scenes: Iterable[tuple[str, Scene]]) -> int:
    """Stream scenes with their file names to a file, and return the number of annotations."""
    categories = {name: number for number, name in enumerate(data.categories, start=1)}
    numbers = count(1)
    with atomic(path) as scratch, scratch.open("w") as file, TemporaryFile("w+", dir=scratch.parent) as annotations:
        info = {
            OWN_KEY: {"kind": "annotations", "format_version": format_version("annotations"), "history": data.history}
        }
        file.write('{"images": [')
        for position, (file_name, scene) in enumerate(scenes):
            file.write(_row(_image(scene, file_name), is_first=position == 0))
            for record, number in zip(scene.objects.records(), numbers, strict=False):
                category = categories.setdefault(record["category"], len(categories) + 1)
                ids = {"id": number, "image_id": scene.image_id, "category_id": category}
                annotations.write(_row(ids | _annotation(record), is_first=number == 1))
        file.write('\n], "annotations": [')
        annotations.seek(0)
        shutil.copyfileobj(annotations, file)
        listed = [{"id": number, "name": name} for name, number in categories.items()]
        file.write(f'\n], "categories": {json.dumps(listed)}, "info": {json.dumps(info)}, "licenses": []}}\n')
    return next(numbers) - 1


def file_name_of(scene: Scene, extension: str | None = None) -> str:
    """The scene's name as a relative path that leads nowhere but down, with a tile's offset."""
    parts = [part for part in re.split(r"[/\\]", scene.name) if part.strip(". ")] or ["image"]
    path = PurePosixPath(*(_shortened(_UNSAFE.sub("_", part)) for part in parts[-8:]))
    if scene.offset:
        return str(path.with_name(f"{path.stem}_x{scene.offset[0]:d}_y{scene.offset[1]:d}.{extension or 'png'}"))
    return str(path) if is_image(Path(path)) or not extension else f"{path}.{extension}"


def save_images(folder: Path, samples: Iterable[Sample]) -> Iterator[tuple[str, Scene]]:
    """Into `images/`. No file is ever replaced: an image whose name is taken by another gets a longer one."""
    locator = Locator()
    for sample in samples:
        name = PurePosixPath(file_name_of(sample.scene, sample.extension))
        for choice in map(str, (name, name.with_stem(f"{name.stem}_{fingerprint(sample.encoded)}"))):
            target = folder / (choice if choice.startswith("images/") else f"images/{choice}")
            rivals = filter(None, [locator.find(folder, choice), target])
            if all(_is_free_for(rival, sample.encoded) for rival in rivals):
                break
        else:
            raise SlipError(f"{target} already exists, and is another image. Export into another folder.")
        if not target.exists():
            with atomic(target) as scratch:
                scratch.write_bytes(sample.encoded)
        yield choice, sample.scene


def _is_free_for(path: Path, content: bytes) -> bool:
    return path.read_bytes() == content if path.is_file() else not (path.exists() or path.is_symlink())


def _shortened(part: str) -> str:
    return part.encode()[-_MAX_NAME_BYTES:].decode(errors="ignore").lstrip(".")


def _row(content: dict[str, Any], *, is_first: bool) -> str:
    return ("\n" if is_first else ",\n") + json.dumps(content, allow_nan=False)


def _image(scene: Scene, file_name: str) -> dict[str, Any]:
    own = {name: value for name in SCENE_FIELDS if (value := getattr(scene, name)) is not None}
    return {"id": scene.image_id, "file_name": file_name, "width": scene.width, "height": scene.height, OWN_KEY: own}


def _annotation(record: dict[str, Any]) -> dict[str, Any]:
    """Every ignore region is a crowd, as that is the one flag that pycocotools respects."""
    left, top, right, bottom = (round(value, DECIMALS) for value in record["box"])
    width, height = round(right - left, DECIMALS), round(bottom - top, DECIMALS)
    annotation = {"bbox": [left, top, width, height], "area": width * height, "iscrowd": int("ignore" in record)}
    annotation |= {key: record[key] for key in ("attributes", "score") if key in record}
    if "corners" in record:
        corners = [value for corner in record["corners"] for value in corner]
        annotation |= {"corners": corners, "segmentation": [corners]}
    return annotation | {
        OWN_KEY: {key: record[key] for key in ("id", "origins", "ignore", "evidence") if key in record}
    }
