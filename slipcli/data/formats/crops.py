"""The paper's seed crops: `image/<Category>/<group>/<file>` beside `label/<Category>/<group>.json`."""

from pathlib import Path

from slipcli.data.formats.fields import keep_repeats
from slipcli.data.formats.labels import read_labels
from slipcli.data.formats.layout import Layout
from slipcli.data.formats.source import Entry, Source
from slipcli.errors import SlipError
from slipcli.files import read_json
from slipcli.structures.objects import Objects
from slipcli.structures.scene import Scene


def recognise(layout: Layout) -> bool:
    return bool(_label_files(layout))


def read(layout: Layout) -> Source:
    source = Source([])
    for path in _label_files(layout):
        labels = read_json(path, object_pairs_hook=keep_repeats)
        if not isinstance(labels, dict) or not all(isinstance(given, dict) for given in labels.values()):
            raise SlipError(f"{path} should map each file name to an object of attributes. Mend it.")
        root, group = (layout.image_folder, "") if layout.image_folder else (path.parents[2], "image/")
        for file_name, given in labels.items():
            name = f"{group}{path.parent.name}/{path.stem}/{file_name}"
            image = layout.locator.find(root, name)
            whole = {"box": [0, 0, 1, 1], "category": path.parent.name} | read_labels(given)
            objects, split = Objects.from_records([whole]), layout.split_of(path.parents[1])
            scene = Scene(layout.name(image) if image else name, "", 0, 0, objects, split=split)
            source.entries.append(Entry(scene, image, path, in_fractions=True))
    return source


def _label_files(layout: Layout) -> list[Path]:
    return [path for path in layout.files(".json") if path.parent.parent.name.lower() == "label"]
