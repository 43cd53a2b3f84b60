"""Exporting data for other tools."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from slipcli.data.dataset import Dataset
from slipcli.data.formats.companion import COMPANION, is_export_folder
from slipcli.data.formats.export.coco import write_coco
from slipcli.data.formats.export.cvat import label_definitions, write_cvat
from slipcli.data.formats.export.geopackage import place_of, placed_scenes, write_geopackage
from slipcli.data.formats.export.images import file_name_of, in_images, save_image, save_images
from slipcli.data.formats.export.job import ExportJob, saver
from slipcli.data.formats.export.label_space import LabelSpace
from slipcli.data.formats.export.text import write_dota, write_yolo
from slipcli.data.formats.folders import Locator
from slipcli.data.formats.provenance import Provenance
from slipcli.data.opening import open_data
from slipcli.errors import SlipError, option, suggest
from slipcli.files import StrPath, atomic, claim, is_housekeeping, location, refuse_inputs, refuse_overwrite
from slipcli.progress import track
from slipcli.scoring.whole_scenes import WholeScenes
from slipcli.structures.scene import Scene
from slipcli.vocabulary.classmap import load_vocabulary

FORMATS = ("coco", "yolo", "yolo-obb", "dota", "cvat", "gpkg")
_FILE_FORMATS = {".json": "coco", ".gpkg": "gpkg", ".xml": "cvat"}  # the others, and CVAT too, fill a folder
_WITH_CLASSES = ("yolo", "yolo-obb", "dota")


@dataclass(frozen=True)
class Export:
    """What was written. `notes` counts objects by what the form made of them."""

    output: Path
    images: int
    annotations: int  # ignore regions included
    image_folder: Path | None
    format: str = "coco"
    notes: dict[str, int] = field(default_factory=dict)


def export(
    data: StrPath,
    output: StrPath,
    *,
    format: str | None = None,
    by: Sequence[str] = (),
    dictionary: StrPath | None = None,
    with_images: bool = True,
    force: bool = False,
) -> Export:
    """Write a data set in another tool's form, from which `pack` reads it back.

    Args:
        data: A shard folder or a COCO file.
        output: A .json, .gpkg or .xml file, whose images go into `images/` beside it, or else a folder.
        format: One of `FORMATS`. By default, what the output's suffix stands for.
        by: For YOLO and DOTA, the dimensions whose values divide each category into classes.
        dictionary: By default, the one that the data remembers, or the paper's.
        with_images: Whether to write the images too.
        force: Replace an earlier export.

    Returns:
        The counts of what was written.
    """
    if not isinstance(path := location(output), Path):
        raise SlipError(f"{path} is an address, and other tools read exports from a disk. Give a local path.")
    format, dataset = _format(path, format, by), open_data(data)
    if isinstance(dataset.path, Path) and path.resolve().is_relative_to(dataset.path.resolve()):
        raise SlipError(f"{path} is, or lies in, this job's input. Choose another {option('output')}.")
    vocabulary = load_vocabulary(dictionary, None, dataset.dictionary)
    provenance = Provenance(dataset.history, None if vocabulary.is_default else vocabulary.dictionary)
    is_file = path.suffix.lower() in _FILE_FORMATS
    image_folder = (path.parent if is_file else path) / "images" if with_images else None
    with claim(path):
        if is_file:
            beside = [_definitions_path(path)] if format == "cvat" else []
            refuse_overwrite(path, *beside, force=force, inputs=[dataset.path])
        else:
            _check_folder(path, force=force, inputs=[dataset.path])
        if format == "coco":
            annotations = write_coco(path, dataset, provenance, _named_scenes(dataset, path.parent, with_images))
            return Export(path, len(dataset), annotations, image_folder)
        labels = LabelSpace(dataset.categories, dataset.scenes(), vocabulary.dictionary)
        labels.make_classes_by([by] if isinstance(by, str) else by)
        job = ExportJob(dataset, format, labels, provenance, with_images)
        (_write_file if is_file else _write_folder)(job, path)
    return Export(path, len(dataset), job.annotations, image_folder, format, dict(+job.notes))


def _format(path: Path, given: str | None, by: Sequence[str]) -> str:
    implied = _FILE_FORMATS.get(path.suffix.lower())
    format = given.lower() if given else implied
    if format is None:
        raise SlipError(f"{path} does not end in .json, .gpkg or .xml. Rename it, or give {option('format')}.")
    if format not in FORMATS:
        raise SlipError(f"'{given}' is not a format that slip exports. {suggest(format, FORMATS)}")
    if format != implied and (implied or format in ("coco", "gpkg") or path.suffix.lower() == ".zip"):
        suffix = next((suffix for suffix, name in _FILE_FORMATS.items() if name == format), None)
        wanted = f"a name that ends in {suffix}" if suffix else "a folder"
        raise SlipError(f"{path} is not a name for a {format} export. Give {option('output')} {wanted}.")
    if by and format not in _WITH_CLASSES:
        raise SlipError(f"{format} holds every attribute, so it needs no classes. Leave out {option('by')}.")
    return format


def _check_folder(folder: Path, *, force: bool, inputs: Sequence[StrPath]) -> None:
    """Even `force` replaces only a folder that holds an export and nothing else."""
    refuse_inputs(folder, inputs=inputs)
    mend = f"Choose another {option('output')}"
    if folder.is_file():
        raise SlipError(f"{folder} is a file, and this export is a folder. {mend}.")
    if not folder.is_dir() or all(is_housekeeping(child.name) for child in folder.iterdir()):
        return
    if not is_export_folder(folder):
        raise SlipError(f"{folder} holds files that slip did not export, or that have changed since. {mend}.")
    if not force:
        raise SlipError(f"{folder} already holds an export. {mend}, or pass {option('force', True)} to replace it.")


def _definitions_path(path: Path) -> Path:
    return path.with_suffix(".labels.json")


def _named_scenes(data: Dataset, folder: Path, with_images: bool) -> Iterator[tuple[str, Scene]]:
    scenes = save_images(folder, data) if with_images else ((file_name_of(scene), scene) for scene in data.scenes())
    yield from track(scenes, "Exporting", len(data))


def _write_folder(job: ExportJob, folder: Path) -> None:
    with atomic(folder) as scratch:
        scratch.mkdir()
        if job.format == "cvat":
            write_cvat(job, scratch / "annotations.xml", saver(scratch, lambda _: "images"))
            (scratch / "labels.json").write_text(json.dumps(label_definitions(job), indent=1))
        else:
            (write_dota if job.format == "dota" else write_yolo)(job, scratch)
        job.write_companion(scratch / COMPANION, is_in_own_folder=True)


def _write_file(job: ExportJob, path: Path) -> None:
    with atomic(path) as scratch, atomic(path.with_name(f"{path.name}.{COMPANION}")) as companion:
        if job.format == "gpkg":
            for scene in job.data.scenes():  # before any image is written
                place_of(scene, job.data.path)
            write_geopackage(job, scratch, WholeScenes(list(placed_scenes(job, path.parent))).scenes)
        else:
            locator = Locator()

            def save(_: Scene, name: str, encoded: bytes | None) -> str:
                return in_images(save_image(path.parent, name, encoded, locator) if encoded else name)

            write_cvat(job, scratch, save)
            with atomic(_definitions_path(path)) as definitions:
                definitions.write_text(json.dumps(label_definitions(job), indent=1))
        job.write_companion(companion, is_in_own_folder=False)
