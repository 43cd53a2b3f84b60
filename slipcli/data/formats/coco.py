"""COCO JSON: one file, or a folder with one for each split."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from slipcli.data.formats.coco_file import read_coco_file
from slipcli.data.formats.fields import base_name
from slipcli.data.formats.layout import Layout, split_in
from slipcli.data.formats.provenance import Provenance
from slipcli.data.formats.source import Entry, Source
from slipcli.errors import SlipError

_KEYS = r'(?s)\A(?!\s*\[).*?("(images|annotations)"\s*:\s*\[|"categories"\s*:\s*\[\s*\{)'


def recognise(layout: Layout) -> bool:
    return bool(layout.json_files(_KEYS))


def read(layout: Layout) -> Source:
    files = layout.json_files(_KEYS) if layout.source.is_dir() else [layout.source]
    source = Source([], exact_sizes=True)
    described_by: dict[Path, Path] = {}
    numberings = []
    for path in files:
        content = read_coco_file(path)
        if not content.is_annotated and len(files) > 1:  # a test split's images are not known to be empty
            continue
        split = split_in(path.stem) or layout.split_of(path) or (path.stem if len(files) > 1 else None)
        folders = layout.image_folders(path, re.sub(r"^instances_", "", path.stem), *filter(None, [split]))
        base_names = Counter(base_name(image.file_name) for image in content.images)
        for file_name, scene, states_angles in content.images:
            image = layout.find_image(folders, file_name, is_unique=base_names[base_name(file_name)] == 1)
            if image and described_by.setdefault(image, path) != path:
                raise SlipError(f"Both {described_by[image]} and {path} describe {image}. Give one of them as SOURCE.")
            if split and not scene.fingerprint:  # what slip exported keeps the split that it had
                scene = replace(scene, split=split)
            is_own = bool(scene.fingerprint)
            source.entries.append(Entry(scene, image, path, states_angles=states_angles, is_as_exported=is_own))
        source.categories += content.categories
        numberings.append(content.class_ids)
        history = [*source.provenance.history, *content.provenance.history]
        source.provenance = Provenance(history, source.provenance.dictionary or content.provenance.dictionary)
    if numberings and all(numbering == numberings[0] for numbering in numberings):
        source.class_ids = numberings[0]
    return source
