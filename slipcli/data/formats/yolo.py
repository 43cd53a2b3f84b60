"""YOLO: `data.yaml`, and `labels/` that mirrors `images/`. Boxes may be upright, oriented or polygons."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from slipcli.data.formats.folders import find_files, loose
from slipcli.data.formats.layout import Layout, head
from slipcli.data.formats.source import Entry, Source
from slipcli.data.formats.yolo_config import find_configs, name_lists, read_data_set
from slipcli.data.formats.yolo_labels import read_label_file
from slipcli.errors import SlipError
from slipcli.structures.scene import Scene

_LINE = r"\A\s*\d+(\.0*)?([ \t]+[-+.\de]+){4}"


def recognise(layout: Layout) -> bool:
    return bool(find_configs(layout) or name_lists(layout))


def read(layout: Layout) -> Source:
    names, images = read_data_set(layout)
    labels = {image: _label_file(image, layout) for image in images}
    strays = _strays(labels, layout)
    _refuse_misplaced(labels, strays)
    if images and not any(labels.values()):
        raise SlipError(f"No image of {layout.source} has a label file. Put them in labels/, which mirrors images/.")
    # A split with no label file at all, as a test split often is, is not known to be empty.
    annotated = {split for image, splits in images.items() if _is_annotated(image, labels[image]) for split in splits}
    source = Source([], list(names.values()) if names else [], score_field="the column after the box")
    for image, splits in images.items():
        if splits and annotated.isdisjoint(splits):
            source.unannotated[splits[0]] += not layout.source.is_dir()  # those in a folder are counted for all formats
            continue
        label, found = labels[image], image if labels[image] or image.exists() else None
        objects = read_label_file(label, names, found, source.tally)
        scene = Scene(layout.name(image), "", 0, 0, objects, split=next(iter(splits), None))
        source.entries.append(Entry(scene, found, label or image, in_fractions=True, other_splits=splits[1:]))
        source.tally.notes["images with no label file, and so no objects"] += label is None
    folders = {label.parent for label in labels.values() if label}
    for label in (stray for stray in strays if stray.parent in folders and not layout.namesakes(stray.stem)):
        scene = Scene(label.stem, "", 0, 0, read_label_file(label, names, None, source.tally))
        source.entries.append(Entry(scene, None, label, other_splits=[layout.split_of(label) or ""]))
    return source


def _strays(labels: dict[Path, Path | None], layout: Layout) -> list[Path]:
    """Label files that belong to no image."""
    taken = {label.resolve() for label in labels.values() if label}
    texts = layout.files(".txt") if layout.source.is_dir() else find_files(layout.root)
    others = [path for path in texts if path.suffix.lower() == ".txt" and path.resolve() not in taken]
    return [path for path in others if head(path, _LINE) and not _has_own_image(path, layout)]


def _has_own_image(label: Path, layout: Layout) -> bool:
    """One that no split lists."""
    return any(_label_file(image, layout) == label for image in layout.namesakes(label.stem))


def _refuse_misplaced(labels: dict[Path, Path | None], strays: list[Path]) -> None:
    """An image whose labels lie in the wrong folder, or under the wrong name, would pass for background."""
    by_stem = defaultdict(list)
    for stray in strays:
        by_stem[loose(stray.stem)].append(stray)
    for image in (image for image, label in labels.items() if label is None):
        if misplaced := by_stem.get(loose(image.stem)) or by_stem.get(loose(image.name)):
            folder, name = next(_label_places(image))
            mend = f"YOLO looks for {folder / name}, so rename or move it, with any others in {misplaced[0].parent}."
            raise SlipError(f"{image} has no label file, and {misplaced[0]} belongs to no image. {mend}")


def _is_annotated(image: Path, label: Path | None) -> bool:
    """An empty folder of labels says that its images are background."""
    folder, name = next(_label_places(image))
    place = (folder / name).parent
    return bool(label) or (place != image.parent and place.is_dir() and not any(place.iterdir()))


def _label_file(image: Path, layout: Layout) -> Path | None:
    places = list(_label_places(image))
    if layout.image_folder:
        inside = Path(layout.name(image)).with_name(f"{image.stem}.txt").as_posix()
        places += [(layout.root, f"labels/{inside}"), (layout.root, inside)]
    return next(filter(None, (layout.locator.find(*place) for place in places)), None)


def _label_places(image: Path) -> Iterator[tuple[Path, str]]:
    *folders, _ = image.parts
    name = f"{image.stem}.txt"
    if mirrored := [depth for depth, folder in enumerate(folders) if folder.lower() == "images"]:
        yield Path(*folders[: mirrored[-1]]), "/".join(["labels", *folders[mirrored[-1] + 1 :], name])
    yield image.parent, name
