"""Label Studio's JSON export: a list of tasks, each with its image and its regions in percent of the image."""

import math
import re
from pathlib import Path
from urllib.parse import unquote

import numpy as np

from slipcli.data.formats.fields import Record, base_name, numbers, reading
from slipcli.data.formats.folders import is_image
from slipcli.data.formats.labels import as_text, read_labels
from slipcli.data.formats.layout import Layout
from slipcli.data.formats.shapes import as_points, outlined, states_angles, turned
from slipcli.data.formats.source import NO_AREA, Entry, Source
from slipcli.errors import SlipError
from slipcli.files import read_json
from slipcli.structures.boxes import Floats
from slipcli.structures.objects import Objects
from slipcli.structures.scene import Scene

_OPENING = r'(?s)\A\s*\[.*"annotations"\s*:\s*\[.*"result"\s*:'
_UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
_PER_REGION = {"choices": "choices", "textarea": "text", "number": "number", "rating": "rating"}


def recognise(layout: Layout) -> bool:
    return bool(layout.json_files(_OPENING))


def read(layout: Layout) -> Source:
    source = Source([], exact_sizes=True, exif="upright")
    for path in layout.json_files(_OPENING) or layout.files(".json"):
        tasks = read_json(path)
        if not isinstance(tasks, list):
            raise SlipError(f"{path} is not a list of Label Studio's tasks. Export the project as JSON.")
        for number, task in enumerate(tasks, start=1):
            with reading(path, f"task {number}"):
                done = [work for work in task["annotations"] if not work.get("was_cancelled")]
                if done:  # several people's work on one image is merged like any repeats
                    source.entries.append(_read_task(task, done, path, layout, source))
    source.leave_out_misread()
    return source


def _read_task(task: Record, done: list[Record], path: Path, layout: Layout, source: Source) -> Entry:
    regions: dict[object, list[Record]] = {}
    for number, work in enumerate(done):
        for position, result in enumerate(work["result"]):
            if "original_width" in result:
                regions.setdefault((number, result.get("id", position)), []).append(result)
            else:
                source.tally.passed_over[as_text(result.get("from_name") or result.get("type"))] += 1
    records = list(filter(None, map(_read_region, regions.values())))
    source.tally.dropped[NO_AREA] += len(regions) - len(records)
    size = next((_size(results[0]) for results in regions.values()), (0, 0))
    name, image = _find_image(task["data"], layout)
    scene = Scene(name, "", *size, Objects.from_records(records), split=layout.split_of(image or path))
    return Entry(scene, image, path, states_angles=states_angles(records), has_unread=len(regions) > len(records))


def _find_image(data: Record, layout: Layout) -> tuple[str, Path | None]:
    """By the last part of its address, which is never opened. Label Studio puts a prefix before an upload's name."""
    addresses = (
        unquote(value).replace("?d=", "/").partition("?")[0] for value in data.values() if isinstance(value, str)
    )
    address = next((address for address in addresses if is_image(Path(base_name(address)))), None)
    if address is None:
        raise ValueError("its 'data' names no image")
    name = base_name(address)
    for stem in (Path(name).stem, _UPLOAD_PREFIX.sub("", Path(name).stem)):
        if image := layout.image_for(layout.root / address.lstrip("/"), stem):
            return layout.name(image), image
    return name, None


def _size(result: Record) -> tuple[int, int]:
    width, height = numbers([result["original_width"], result["original_height"]], 2)
    return round(width), round(height)


def _read_region(results: list[Record]) -> Record | None:
    """A region's shape, its label and each of its choices are results with one id."""
    kind, value = as_text(results[0]["type"]).removesuffix("labels"), results[0]["value"]
    if kind == "brush":
        raise ValueError("it has a brush mask, which only Label Studio decodes, so export the project as COCO")
    percent = np.array(_size(results[0])) / 100
    if "points" in value and kind != "keypoint":
        shape = outlined(as_points(value["points"]) * percent)
    elif "height" in value:
        shape = _rectangle(value, percent)
    else:
        return None
    labels = [row["value"][row["type"]] for row in results if as_text(row["type"]).endswith("labels")]
    if len(labels) != 1 or len(labels[0]) != 1:
        raise ValueError(f"a region needs one label, and one has {as_text(labels) or 'none'}")
    fields = {row["from_name"]: row["value"][_PER_REGION[row["type"]]] for row in results if row["type"] in _PER_REGION}
    return {"category": as_text(labels)} | read_labels(fields) | shape


def _rectangle(value: Record, percent: Floats) -> Record:
    """It is turned clockwise about its top left corner."""
    x, y, width, height = numbers([value[key] for key in ("x", "y", "width", "height")], 4) * np.tile(percent, 2)
    radians = math.radians(numbers([value.get("rotation") or 0], 1)[0])
    if not radians:
        return {"box": [x, y, x + width, y + height]}
    cos, sin = math.cos(radians) / 2, math.sin(radians) / 2
    return turned(x + width * cos - height * sin, y + width * sin + height * cos, width, height, radians)
