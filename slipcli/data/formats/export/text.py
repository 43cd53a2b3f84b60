"""YOLO and DOTA: a text file for each image, with a class and a shape on each line."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np
import yaml

from slipcli.data.formats.export.job import ExportJob, saver
from slipcli.data.formats.fields import Record
from slipcli.data.formats.layout import split_in
from slipcli.data.formats.marks import lost_geometry, mark_labels, mark_shape
from slipcli.structures.boxes import Floats, envelope
from slipcli.structures.objects import CUT, DECIMALS, Objects
from slipcli.structures.scene import Scene
from slipcli.vocabulary.prompts import Prompt

_FRACTION_DECIMALS = 10  # enough for DECIMALS of a pixel in the largest image


def write_yolo(job: ExportJob, folder: Path) -> None:
    classes, are_all = job.labels.classes()
    numbers, splits = {kind: number for number, kind in enumerate(classes)}, set()
    job.notes["classes, of which there could be too many, so they are numbered for this data alone"] += (
        0 if are_all else len(classes)
    )
    for path, scene in job.scenes(saver(folder, lambda scene: f"images/{_split_folder(scene)}")):
        splits.add(_split_folder(scene))
        objects = scene.objects[scene.objects.is_whole]
        job.notes["ignore regions left out, as YOLO has none"] += len(scene.objects) - len(objects)
        if job.format == "yolo":
            job.notes["oriented objects written as upright boxes (yolo-obb keeps them)"] += int(
                objects.is_oriented.sum()
            )
            objects = objects.upright()
        size = np.array([scene.width, scene.height])
        outlines = objects.outlines.clip(0, size)  # Ultralytics leaves out an image with a label past its edge
        shapes = outlines if job.format == "yolo-obb" else np.stack([objects.centres, objects.sizes], axis=1)
        kinds = _classes(job, path, scene, objects, outlines)
        rows = zip(kinds, shapes / size, strict=True)
        lines = [f"{numbers[kind]} {_joined(shape, _FRACTION_DECIMALS)}" for kind, shape in rows]
        _write_lines(folder / "labels" / PurePosixPath(path).relative_to("images").with_suffix(".txt"), lines)
    config = {"train": None, "val": None} | {split: f"images/{split}" for split in sorted(splits)}
    names = {number: str(kind) for kind, number in numbers.items()}
    content = yaml.safe_dump(config | {"nc": len(names), "names": names}, sort_keys=False, allow_unicode=True)
    (folder / "data.yaml").write_text(content, "utf-8")


def write_dota(job: ExportJob, folder: Path) -> None:
    for path, scene in job.scenes(saver(folder, lambda scene: f"{_split_folder(scene)}/images")):
        objects = scene.objects
        lines = [f"gsd:{scene.gsd}"] if scene.gsd and len(objects) else []
        lines = ["imagesource:unknown", *lines] if lines else []  # the devkit's two header lines go together
        kinds = _classes(job, path, scene, objects, objects.outlines)
        for kind, outline, flag in zip(kinds, objects.outlines, objects.flags, strict=True):
            difficulty = 2 if flag.startswith(CUT) else int(bool(flag))  # as the devkit marks what its tiles cut
            lines.append(f"{_joined(outline, DECIMALS)} {_one_word(kind)} {difficulty}")
        _write_lines(folder / _split_folder(scene) / "labelTxt" / f"{PurePosixPath(path).stem}.txt", lines)


def _classes(job: ExportJob, path: str, scene: Scene, objects: Objects, outlines: Floats) -> Iterator[Prompt]:
    """Each object's class. All that a line cannot say of it goes to the companion."""
    marks: list[Record] = []
    for record, drawn in zip(objects.records(), envelope(outlines).round(DECIMALS).tolist(), strict=True):
        kind = job.labels.class_of(record["category"], record.get("attributes", {}))
        job.notes["objects in a coarser class, as a chosen dimension is unknown"] += not job.labels.is_fully_classed(
            kind
        )
        job.notes["objects with attributes that no class holds"] += len(kind.attributes) < len(
            record.get("attributes", {})
        )
        origins = {dimension: record["origins"][dimension] for dimension, _ in kind.attributes}
        exact = mark_labels(record | {"origins": origins}) | lost_geometry(record, drawn)
        exact |= {"id": record["id"]} if scene.offset else {}
        exact |= {"ignore": record["ignore"]} if "ignore" in record else {}
        if mark := mark_shape(record, drawn, **exact):
            marks.append(mark | {"class": str(kind)})
            job.files[path]["marks"] = marks
        job.annotations += 1
        yield kind
    if scene.offset:
        job.files[path]["marks"] = marks


def _split_folder(scene: Scene) -> str:
    word = split_in(scene.split or "") or "train"
    return next(split for split in ("train", "val", "test", "calibration") if word.startswith(split))


def _one_word(kind: Prompt) -> str:
    return "+".join("-".join(part.split()) for part in str(kind).split(" + "))


def _joined(values: Floats, decimals: int) -> str:
    return " ".join(f"{value:.{decimals}f}".rstrip("0").rstrip(".") for value in values.ravel().round(decimals) + 0.0)


def _write_lines(path: Path, lines: list[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8", newline="\n")
