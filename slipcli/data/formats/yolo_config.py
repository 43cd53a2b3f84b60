"""The classes and splits of a YOLO data set."""

from pathlib import Path
from typing import Any

from slipcli.data.formats.fields import read_lines
from slipcli.data.formats.folders import find_images, is_image
from slipcli.data.formats.layout import Layout, head
from slipcli.errors import SlipError
from slipcli.yamlfile import read_yaml

Names = dict[int, str] | None  # None: classes are named by their number, whichever occur
Splits = dict[Path, list[str]]  # each image with the splits that list it

MAX_CLASSES = 100_000
_KEYS = r"(?i)names|(?<![\w-])nc\W*:"
_NOT_SPLITS = {"path", "names", "nc", "download", "channels", "root"}
_NEEDED_SPLITS = {"train", "val"}  # exports name a test split whether or not there is one


def find_configs(layout: Layout) -> list[Path]:
    found = [path for path in layout.files(".yaml", ".yml") if path == layout.source or head(path, _KEYS)]
    return [path for path in found if path.stem.lower() == "data"] or found


def name_lists(layout: Layout) -> list[Path]:
    lists = [path for path in layout.files(".txt") if path.name.lower() == "classes.txt"] + layout.files(".names")
    is_labelled = lists and any(layout.namesakes(path.stem) for path in layout.files(".txt"))
    return lists if is_labelled else []


def read_data_set(layout: Layout) -> tuple[Names, Splits]:
    configs = find_configs(layout)
    if len(configs) > 1:
        raise SlipError(f"Both {configs[0]} and {configs[1]} describe a YOLO data set. Give one of them as SOURCE.")
    config = _read_config(configs[0]) if configs else {}
    if "names" not in config and (lists := name_lists(layout)):
        names: Names = dict(enumerate(line for _, line in read_lines(lists[0])))
    else:
        names = _names(config, configs[0]) if configs else None
    images = _splits(config, configs[0], layout) if configs else {}
    return names, images or {image: [split] if (split := layout.split_of(image)) else [] for image in layout.images}


def _read_config(path: Path) -> dict[str, Any]:
    file = read_yaml(path)
    file.raise_problems()
    config = {key.lower(): value for key, value in file.content.items()} if isinstance(file.content, dict) else {}
    if "kpt_shape" in config:
        raise SlipError(f"{path} describes keypoints, which would be read as polygons. Export boxes instead.")
    return config


def _names(config: dict[str, Any], path: Path) -> Names:
    listed, count = config.get("names"), str(config.get("nc"))
    if not listed and count.isdecimal() and len(count) < 9 and 0 < int(count) <= MAX_CLASSES:
        return {number: str(number) for number in range(int(count))}
    numbered: Any = (
        listed.items() if isinstance(listed, dict) else enumerate(listed if isinstance(listed, list) else [])
    )
    names = {int(number) if str(number).isdecimal() else -1: name for number, name in numbered}
    if not names or -1 in names or not all(name and isinstance(name, str) for name in names.values()):
        raise SlipError(f"{path} needs 'names:' with a list of class names, or with 'number: name' entries.")
    return {number: str(names[number]) for number in sorted(names)}


def _splits(config: dict[str, Any], path: Path, layout: Layout) -> Splits:
    images: Splits = {}
    base = str(config.get("path") or "")
    roots = [*filter(None, [layout.image_folder, _locate(base, [path.parent], layout) if base else None]), path.parent]
    for split, places in config.items():
        for place in places if isinstance(places, list) else [places]:
            if split in _NOT_SPLITS or not isinstance(place, str) or not place:
                continue
            if found := _locate(place, roots, layout):
                for image in _images_at(found, roots, layout):
                    images.setdefault(image, []).append(split)
            elif split in _NEEDED_SPLITS:
                raise SlipError(f"{path} puts '{split}' at '{place}', which does not exist. Mend it, or remove it.")
    return images


def _locate(place: str, roots: list[Path], layout: Layout) -> Path | None:
    """Configs keep paths from the machine that made them, and Roboflow's start with a '../' that leads nowhere."""
    parts = place.replace("\\", "/").split("/")
    tails = ["/".join(parts[start:]) for start in range(1, len(parts) - (len(parts) > 2))]
    tries = [tails[0], place] if parts[0] == ".." and tails else [place]
    return next(filter(None, (layout.locator.find(root, name) for root in roots for name in [*tries, *tails])), None)


def _images_at(place: Path, roots: list[Path], layout: Layout) -> list[Path]:
    if place.is_dir():
        return find_images(place)
    if is_image(place) or place.suffix.lower() != ".txt":
        return [place] if is_image(place) else []
    return [_locate(line, [place.parent, *roots], layout) or Path(line) for _, line in read_lines(place)]
