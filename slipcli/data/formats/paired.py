"""Formats with one annotation file for each image."""

import re
from collections import defaultdict
from collections.abc import Callable
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from slipcli.data.formats.fields import Record, read_lines
from slipcli.data.formats.folders import loose
from slipcli.data.formats.layout import Layout, head
from slipcli.data.formats.shapes import states_angles
from slipcli.data.formats.source import NO_AREA, Entry, Source
from slipcli.errors import SlipError, option
from slipcli.progress import track
from slipcli.structures.objects import Objects
from slipcli.structures.scene import Scene

_SNIFFED = 20  # files of each folder


class Annotation(NamedTuple):
    records: list[Record]
    size: tuple[int, int] = (0, 0)
    gsd: float | None = None
    image_name: str = ""  # believed only if no image is named like the annotation file
    unread: int = 0  # shapes that give no box


def files_like(layout: Layout, suffix: str, pattern: str) -> list[Path]:
    """The annotation files of those folders whose first files match the pattern. A README among them is not one."""
    found = []
    for _, group in groupby(sorted(layout.files(suffix), key=lambda path: path.parent.parts), lambda path: path.parent):
        paths = list(group)
        if any(head(path, pattern) for path in islice(filter(head, paths), _SNIFFED)):
            found += [path for path in paths if layout.namesakes(path.stem) or head(path, pattern)]
    return found


def files_with_images(layout: Layout, suffix: str) -> list[Path]:
    """For when the user names a format that no file looks like: reading them then says what is wrong."""
    return [path for path in layout.files(suffix) if layout.namesakes(path.stem)]


def read_paired(layout: Layout, files: list[Path], parse: Callable[[Path], Annotation | None]) -> Source:
    """`parse` gives None for an image that nobody annotated. It is left out, as it is not known to be empty."""
    source, described_by = Source([]), dict[Path, Path]()
    listed = _image_sets(layout)
    for path in track(files, "Reading annotations", len(files)):
        if (annotation := parse(path)) is None:
            continue
        stated_stem = Path(annotation.image_name.replace("\\", "/")).stem
        image = layout.image_for(path) or (layout.image_for(path, stated_stem) if stated_stem else None)
        if image and described_by.setdefault(image, path) != path:
            mend = f"Give one annotation folder as SOURCE, and the images' folder with {option('images')}."
            raise SlipError(f"Both {described_by[image]} and {path} describe {image}. {mend}")
        lists = [name for root, name in listed.get(loose(path.stem), []) if path.is_relative_to(root)]
        split = lists[0] if lists else layout.split_of(path)
        objects = Objects.from_records(annotation.records)
        name = layout.name(image) if image else path.stem
        scene = Scene(name, "", *annotation.size, objects, split=split, gsd=annotation.gsd)
        has_angles, has_unread = states_angles(annotation.records), bool(annotation.unread)
        entry = Entry(scene, image, path, other_splits=lists[1:], states_angles=has_angles, has_unread=has_unread)
        source.entries.append(entry)
        source.tally.dropped[NO_AREA] += annotation.unread
    source.leave_out_misread()
    return source


def _image_sets(layout: Layout) -> dict[str, list[tuple[Path, str]]]:
    """For each image's stem, the data set folder and name of every list that has it, the shortest list first."""
    lists = []
    for path in layout.files(".txt"):
        sets = path.parent.parent if path.parent.name.lower() == "main" else path.parent
        if sets.name.lower() == "imagesets":
            stems = [line for _, line in read_lines(path)]
            if not all(re.search(r"\s-?[01]$", stem) for stem in stems):  # VOC's lists for single classes
                lists.append((len(stems), path.stem.lower() == "trainval", sets.parent, path.stem, stems))
    listed = defaultdict(list)
    for _, _, root, name, stems in sorted(lists):
        for stem in stems:
            listed[re.sub(r"\.(jpe?g|png|tiff?|bmp|xml)$", "", loose(stem))].append((root, name))
    return listed
