"""Exporting data as COCO."""

from dataclasses import dataclass
from pathlib import Path

from slipcli.data.formats.coco_export import file_name_of, save_images, write_coco
from slipcli.data.opening import open_data
from slipcli.errors import SlipError
from slipcli.files import StrPath, refuse_overwrite
from slipcli.progress import track


@dataclass(frozen=True)
class Export:
    output: Path
    images: int
    annotations: int  # ignore regions included
    image_folder: Path | None


def export(data: StrPath, output: StrPath, *, with_images: bool = True, force: bool = False) -> Export:
    """Write a COCO file, and the images into `images/` beside it."""
    path, dataset = Path(output), open_data(data)
    if path.suffix.lower() != ".json":
        raise SlipError(f"{path} does not end in .json, and the export is COCO JSON. Give -o such a name.")
    if path.resolve().is_relative_to(dataset.path.resolve()):
        raise SlipError(f"{path} is, or lies in, this job's input. Choose another -o.")
    refuse_overwrite(path, force=force)
    if with_images:
        scenes = save_images(path.parent, dataset)
    else:
        scenes = ((file_name_of(scene), scene) for scene in dataset.scenes())
    annotations = write_coco(path, dataset, track(scenes, "Exporting", len(dataset)))
    return Export(path, len(dataset), annotations, path.parent / "images" if with_images else None)
