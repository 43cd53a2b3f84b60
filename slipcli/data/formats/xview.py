"""xView: one GeoJSON for all images, with boxes in pixels among the properties."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from slipcli.data.formats.fields import Record, numbers
from slipcli.data.formats.layout import Layout, split_in
from slipcli.data.formats.source import Entry, Source
from slipcli.errors import SlipError
from slipcli.files import read_json
from slipcli.structures.objects import Objects
from slipcli.structures.scene import Scene

PROPERTY = '"bounds_imcoords"'

# The names are those of the challenge's baseline (DIUx-xView/xView1_baseline).
CLASSES = {
    11: "Fixed-wing Aircraft", 12: "Small Aircraft", 13: "Passenger/Cargo Plane", 15: "Helicopter",
    17: "Passenger Vehicle", 18: "Small Car", 19: "Bus", 20: "Pickup Truck", 21: "Utility Truck", 23: "Truck",
    24: "Cargo Truck", 25: "Truck Tractor w/ Box Trailer", 26: "Truck Tractor", 27: "Trailer",
    28: "Truck Tractor w/ Flatbed Trailer", 29: "Truck Tractor w/ Liquid Tank", 32: "Crane Truck",
    33: "Railway Vehicle", 34: "Passenger Car", 35: "Cargo/Container Car", 36: "Flat Car", 37: "Tank car",
    38: "Locomotive", 40: "Maritime Vessel", 41: "Motorboat", 42: "Sailboat", 44: "Tugboat", 45: "Barge",
    47: "Fishing Vessel", 49: "Ferry", 50: "Yacht", 51: "Container Ship", 52: "Oil Tanker", 53: "Engineering Vehicle",
    54: "Tower crane", 55: "Container Crane", 56: "Reach Stacker", 57: "Straddle Carrier", 59: "Mobile Crane",
    60: "Dump Truck", 61: "Haul Truck", 62: "Scraper/Tractor", 63: "Front loader/Bulldozer", 64: "Excavator",
    65: "Cement Mixer", 66: "Ground Grader", 71: "Hut/Tent", 72: "Shed", 73: "Building", 74: "Aircraft Hangar",
    76: "Damaged Building", 77: "Facility", 79: "Construction Site", 83: "Vehicle Lot", 84: "Helipad",
    86: "Storage Tank", 89: "Shipping container lot", 91: "Shipping Container", 93: "Pylon", 94: "Tower",
}  # fmt: skip
_UNUSED_IDS = (75, 82, 87)


def recognise(layout: Layout) -> bool:
    return bool(layout.json_files(PROPERTY))


def read(layout: Layout) -> Source:
    source = Source([], list(CLASSES.values()), may_lack_images=True)  # the release lacks 1395.tif
    for path in layout.json_files(PROPERTY) if layout.source.is_dir() else [layout.source]:
        for name, records in _read_file(path, source.tally.dropped).items():
            image = layout.image_for(path, Path(name).stem)
            objects, split = Objects.from_records(records), layout.split_of(image) if image else None
            scene = Scene(layout.name(image) if image else name, "", 0, 0, objects, split=split or split_in(path.stem))
            source.entries.append(Entry(scene, image, path))
    return source


def _read_file(path: Path, dropped: Counter[str]) -> dict[str, list[Record]]:
    by_image: dict[str, list[Record]] = defaultdict(list)
    content = read_json(path, object_pairs_hook=_without_geometry)
    if not isinstance(content, dict) or not isinstance(content.get("features"), list):
        raise SlipError(f"{path} has no list of 'features', so it is not xView's GeoJSON. Check the path.")
    for number, feature in enumerate(content["features"], start=1):
        try:
            properties = feature["properties"]
            records, class_id = by_image[str(properties["image_id"])], int(properties["type_id"])
            box = numbers(str(properties["bounds_imcoords"]).split(","), 4)
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            needs = "It needs the properties image_id, type_id and bounds_imcoords ('xmin,ymin,xmax,ymax')."
            raise SlipError(f"{path}, feature {number}: {error}. {needs}") from None
        if class_id in _UNUSED_IDS:
            dropped["of a type id that xView does not use (75, 82, 87)"] += 1
        else:
            records.append({"box": box, "category": CLASSES.get(class_id, str(class_id))})
    return by_image


def _without_geometry(pairs: list[tuple[str, Any]]) -> Record:
    return {key: value for key, value in pairs if key != "geometry"}
