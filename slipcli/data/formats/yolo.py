"""YOLO: `data.yaml`, and `labels/` that mirrors `images/`. Boxes may be upright, oriented or polygons."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from slipcli.data.formats.fields import Record, numbers, oriented, read_lines
from slipcli.data.formats.folders import find_images, is_image
from slipcli.data.formats.layout import Layout, head
from slipcli.data.formats.source import Entry, Source
from slipcli.errors import SlipError
from slipcli.structures.objects import Objects
from slipcli.structures.scene import Scene
from slipcli.yamlfile import read_yaml

_NOT_SPLITS = {"path", "names", "nc", "download", "channels", "root"}
_STANDARD_SPLITS = {"train", "val", "test"}
_MAX_FRACTION = 2  # a box may stick out of its image, but beyond this the numbers are pixels


def recognise(layout: Layout) -> bool:
    return bool(_configs(layout) or _name_lists(layout))


def read(layout: Layout) -> Source:
    configs = _configs(layout)
    if len(configs) > 1:
        raise SlipError(f"Both {configs[0]} and {configs[1]} describe a YOLO data set. Give one of them as SOURCE.")
    if configs:
        names, images = _read_config(configs[0], layout)
    elif lists := _name_lists(layout):
        names, images = dict(enumerate(line for _, line in read_lines(lists[0]))), {}
    else:
        raise SlipError(f"{layout.source} has no data.yaml with 'names:' and no classes.txt. Add one of them.")
    images = images or {image: [split] if (split := layout.split_of(image)) else [] for image in layout.images}
    source = Source([], list(names.values()))
    labelled = set()
    for image, splits in images.items():
        if label := _label_file(image, layout):
            labelled.add(label)
        objects = Objects.from_records(_read_labels(label, names) if label else [])
        scene = Scene(layout.name(image), "", 0, 0, objects, split=next(iter(splits), None))
        found = image if label or image.exists() else None
        source.entries.append(Entry(scene, found, label or image, in_fractions=True, other_splits=splits[1:]))
        source.tally.notes["images with no label file, and so no objects"] += label is None
    if images and not labelled:
        raise SlipError(f"No image of {layout.source} has a label file. Put them in labels/, which mirrors images/.")
    source.entries += _without_images(labelled, names, layout)
    return source


def _without_images(labelled: set[Path], names: dict[int, str], layout: Layout) -> Iterator[Entry]:
    """Label files that lie among the others, but belong to no image."""
    folders = {label.parent for label in labelled}
    for label in layout.files(".txt"):
        is_stray = label not in labelled and label.parent in folders and not layout.namesakes(label.stem)
        if is_stray and label.name.lower() != "classes.txt" and head(label).lstrip()[:1].isdigit():
            scene = Scene(label.stem, "", 0, 0, Objects.from_records(_read_labels(label, names)))
            yield Entry(scene, None, label, other_splits=[layout.split_of(label) or ""])


def _configs(layout: Layout) -> list[Path]:
    found = [path for path in layout.files(".yaml", ".yml") if path == layout.source or "names" in head(path).lower()]
    return [path for path in found if path.stem.lower() == "data"] or found


def _name_lists(layout: Layout) -> list[Path]:
    lists = [path for path in layout.files(".txt") if path.name.lower() == "classes.txt"] + layout.files(".names")
    is_labelled = lists and any(layout.namesakes(path.stem) for path in layout.files(".txt"))
    return lists if is_labelled else []


def _read_config(path: Path, layout: Layout) -> tuple[dict[int, str], dict[Path, list[str]]]:
    """The class names, and each image with the splits that list it."""
    file = read_yaml(path)
    file.raise_problems()
    config = {key.lower(): value for key, value in file.content.items()} if isinstance(file.content, dict) else {}
    if "kpt_shape" in config:
        raise SlipError(f"{path} describes keypoints, which would be read as polygons. Export boxes instead.")
    listed = config.get("names")
    numbered: Any = (
        listed.items() if isinstance(listed, dict) else enumerate(listed if isinstance(listed, list) else [])
    )
    names = {int(number) if str(number).isdecimal() else -1: name for number, name in numbered}
    if not names or -1 in names or not all(name and isinstance(name, str) for name in names.values()):
        raise SlipError(f"{path} needs 'names:' with a list of class names, or with 'number: name' entries.")
    images: dict[Path, list[str]] = {}
    for split, places in config.items():
        for place in places if isinstance(places, list) else [places]:
            if split in _NOT_SPLITS or not isinstance(place, str) or not place:
                continue
            if found := _locate(place, str(config.get("path") or ""), path.parent, layout):
                for image in _images_at(found, path.parent, layout):
                    images.setdefault(image, []).append(split)
            elif split in _STANDARD_SPLITS - {"test"}:  # exports name a test split whether or not there is one
                raise SlipError(f"{path} puts '{split}' at '{place}', which does not exist. Mend it, or remove it.")
    return {number: str(names[number]) for number in sorted(names)}, images


def _locate(place: str, base: str, folder: Path, layout: Layout) -> Path | None:
    """Configs keep paths from the machine that made them, and Roboflow's start with a '../' that leads nowhere."""
    parts = place.replace("\\", "/").split("/")
    tails = ["/".join(parts[start:]) for start in range(1, len(parts) - (len(parts) > 2))]
    tries = [tails[0], place] if parts[0] == ".." and tails else [place]
    tries += [f"{base}/{place}"] * bool(base) + tails
    roots = [*filter(None, [layout.image_folder]), folder]
    return next(filter(None, (layout.locator.find(root, name) for root in roots for name in tries)), None)


def _images_at(place: Path, folder: Path, layout: Layout) -> list[Path]:
    if place.is_dir():
        return find_images(place)
    if is_image(place) or place.suffix.lower() != ".txt":
        return [place] if is_image(place) else []
    lines = (line for _, line in read_lines(place))
    return [
        _locate(line, "", place.parent, layout) or _locate(line, "", folder, layout) or Path(line) for line in lines
    ]


def _label_file(image: Path, layout: Layout) -> Path | None:
    *folders, _ = image.parts
    name = f"{image.stem}.txt"
    places = [(image.parent, name)]
    if mirrored := [depth for depth, folder in enumerate(folders) if folder.lower() == "images"]:
        places.insert(0, (Path(*folders[: mirrored[-1]]), "/".join(["labels", *folders[mirrored[-1] + 1 :], name])))
    if layout.image_folder:
        inside = Path(layout.name(image)).with_name(name).as_posix()
        places += [(layout.root, f"labels/{inside}"), (layout.root, inside)]
    return next(filter(None, (layout.locator.find(*place) for place in places)), None)


def _read_labels(path: Path, names: dict[int, str]) -> Iterator[Record]:
    for line_number, line in read_lines(path):
        try:
            yield _read_object(line.split(), names)
        except ValueError as error:
            form = "Write 'class cx cy w h' or 'class x1 y1 ... x4 y4', as fractions of the image."
            raise SlipError(f"{path}, line {line_number}: {error}. {form}") from None


def _read_object(words: list[str], names: dict[int, str]) -> Record:
    number, *values = numbers(words, *([len(words)] if len(words) > 5 else [5, 9]))
    if number not in names:
        raise ValueError(f"class {words[0]} is not among the {len(names)} names")
    record: Record = {"category": names[int(number)]}
    if len(values) % 2:  # a detector's confidence comes last
        record["score"] = values.pop()
    if max(values) > _MAX_FRACTION:
        raise ValueError(f"{max(values):g} is not a fraction")
    if len(values) == 4:
        x, y, width, height = values
        return record | {"box": [x - width / 2, y - height / 2, x + width / 2, y + height / 2]}
    return record | (oriented(values) if len(values) == 8 else {"box": oriented(values)["box"]})
