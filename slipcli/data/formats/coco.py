"""COCO JSON: one file, or a folder with one for each split."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from slipcli.data.formats.coco_file import read_coco_file
from slipcli.data.formats.layout import Layout, split_in
from slipcli.data.formats.source import Entry, Source
from slipcli.errors import SlipError

_KEYS = r'"(images|annotations)"\s*:\s*\[|"categories"\s*:\s*\[\s*\{'


def recognise(layout: Layout) -> bool:
    return bool(layout.json_files(_KEYS))


def read(layout: Layout) -> Source:
    files = layout.json_files(_KEYS) if layout.source.is_dir() else [layout.source]
    source = Source([], exact_sizes=True)
    described_by: dict[Path, Path] = {}
    for path in files:
        content = read_coco_file(path)
        split = split_in(path.stem) or layout.split_of(path) or (path.stem if len(files) > 1 else None)
        folders = _image_folders(path, layout, split)
        base_names = Counter(_base_name(name) for name, _ in content.images)
        for file_name, scene in content.images:
            # Paths from another machine still find their image, if its name alone is enough to tell.
            names = [file_name, _base_name(file_name)] if base_names[_base_name(file_name)] == 1 else [file_name]
            tries = (layout.locator.find(folder, name) for name in names for folder in folders)
            image = next(filter(None, tries), None)
            if image and described_by.setdefault(image, path) != path:
                raise SlipError(f"Both {described_by[image]} and {path} describe {image}. Give one of them as SOURCE.")
            if split and not scene.fingerprint:  # what slip exported keeps the split that it had
                scene = replace(scene, split=split)
            source.entries.append(Entry(scene, image, path))
        source.categories += content.categories
        source.history += content.history
    return source


def _base_name(file_name: str) -> str:
    return file_name.replace("\\", "/").rpartition("/")[2]


def _image_folders(path: Path, layout: Layout, split: str | None) -> list[Path]:
    """Beside the file, then in `images/`, then where `annotations/instances_val2017.json` would have them."""
    bases = [layout.image_folder] if layout.image_folder else [path.parent]
    if not layout.image_folder and path.absolute().parent.name.lower() == "annotations":
        bases.append(path.absolute().parent.parent)
    own = [re.sub(r"^instances_", "", path.stem), *filter(None, [split])]
    places = [".", "images", *own, *(f"images/{name}" for name in own), *(f"{name}/images" for name in own)]
    found = (layout.locator.find(base, place) for base in bases for place in places)
    return list(dict.fromkeys(folder for folder in found if folder and folder.is_dir()))
