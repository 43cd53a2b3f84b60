"""Showing why a model gives objects their attributes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from slipcli.detector.model import Detector
from slipcli.errors import SlipError, option
from slipcli.explaining.evidence import contests, explain_object
from slipcli.explaining.readers import reader_of
from slipcli.explaining.results import Explanation
from slipcli.files import StrPath, atomic, claim, location, refuse_overwrite
from slipcli.inference.imagery import Imagery, SceneFile, list_imagery
from slipcli.modeling.hardware import Device
from slipcli.modeling.model_folder import model_files, model_kind
from slipcli.modeling.ranks import join_ranks
from slipcli.progress import track
from slipcli.structures.objects import Objects
from slipcli.teacher.model import Teacher
from slipcli.vocabulary.prompts import parse_prompt
from slipcli.workflows.detecting import detect

MAX_OBJECTS = 50
PICTURES = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}


def explain(
    image: Any,
    *,
    model: StrPath | Detector | Teacher,
    prompt: str,
    output: StrPath | None = None,
    boxes: ArrayLike | None = None,
    detector: StrPath | Detector | None = None,
    max_objects: int = 6,
    min_score: float | None = None,
    gsd: float | None = None,
    scale: float | None = None,
    bands: Sequence[int] | None = None,
    nodata: float | None = None,
    ignore_exif: bool = False,
    device: Device = "auto",
    force: bool = False,
) -> Explanation:
    """Map, for each object, the evidence for each value of a prompt.

    A detector explains the objects that `detect` finds. A teacher takes the whole image as one object, unless it is
    given `boxes` or a `detector`.

    Args:
        image: One image of any kind that `detect` takes.
        model: A detector or a teacher, or its folder.
        prompt: Such as "Plane + Four-engine". A bare category gets the best value of each of its dimensions.
        output: A .png or .jpg to write.
        boxes: (N, 4) xmin, ymin, xmax, ymax in the image's pixels: the objects to explain, whatever they score.
        detector: Finds the objects for a teacher.
        max_objects: How many of the objects that are found to explain, best first. At most 50.
        min_score: For finding objects. By default 0.5.
        gsd: Metres per pixel, in place of the georeference's.
        scale: What a detector resizes the image by. By default, as in `detect`.
        bands: One band or three, numbered from 1.
        nodata: The value of empty pixels, in place of the file's.
        ignore_exif: Take an image that has an EXIF rotation as it is stored.
        device: auto, cpu, cuda, cuda:N or mps. A loaded model stays where it is.
        force: Replace the output.

    Returns:
        Each object's (H, W, 3) pixels, and for each value an (H, W) heat map, its score and its rivals'.
    """
    _check_numbers(max_objects, gsd=gsd, scale=scale)
    if boxes is not None and detector is not None:
        raise SlipError(f"Boxes and {option('detector')} both choose the objects. Give one of them.")
    scene = _one_scene(image, Imagery(gsd, bands, nodata, ignore_exif=ignore_exif))
    outputs = [] if output is None else [location(output)]
    if any(path.suffix.lower() not in PICTURES for path in outputs):
        raise SlipError(f"{outputs[0]} is no picture's name. End {option('output')} in .png or .jpg.")

    with claim(*outputs):
        refuse_overwrite(*outputs, force=force, inputs=[*scene.files(), *model_files(model), *model_files(detector)])
        model = load_either(model, device)
        asked = parse_prompt(prompt, model.dictionary, keep_order=model.keep_order)
        dimensions = contests(asked, model.config, with_none=isinstance(model, Teacher))
        if (finder := _finder(model, detector)) is not None and boxes is None:
            settings: dict[str, Any] = {"gsd": gsd, "bands": bands, "nodata": nodata, "ignore_exif": ignore_exif}
            settings |= {"min_score": min_score, "scale": scale, "device": model.device}
            (found,) = detect(image, model=finder, prompts=prompt, **settings).images
            total, scale = len(found), found.scale
            objects = found.objects[np.argsort(-found.scores, kind="stable")[:max_objects]]
        else:
            objects = _given_objects(boxes, asked.category, scene)
            total = len(objects)

        reader, rows = reader_of(model, scale, scene.gsd), track(range(len(objects)), "Explaining", len(objects))
        with join_ranks(model.device, training="auto", alone=True), scene.open() as raster:
            explained = [explain_object(reader, raster, objects[[row]], asked, dimensions) for row in rows]
        explanation = Explanation(scene.name, str(asked), explained, total)
        for path in outputs:
            with atomic(path) as scratch:
                explanation.plot().save(scratch, PICTURES[path.suffix.lower()], quality=92)
    return explanation


def _finder(model: Detector | Teacher, detector: StrPath | Detector | None) -> StrPath | Detector | None:
    if isinstance(model, Teacher):
        return detector
    if detector is not None:
        raise SlipError(f"The model is a detector, and finds its own objects. Leave out {option('detector')}.")
    return model


def _check_numbers(max_objects: int, **positive: float | None) -> None:
    if not 1 <= max_objects <= MAX_OBJECTS:
        raise SlipError(f"{option('max_objects', max_objects)} will not fit a picture. Give 1 to {MAX_OBJECTS}.")
    for name, number in positive.items():
        if number is not None and not 0 < number < math.inf:
            raise SlipError(f"{option(name)} is {number}. Give a number above 0.")


def _one_scene(image: Any, imagery: Imagery) -> SceneFile:
    images = list_imagery([image])
    if len(images) > 1:
        raise SlipError(f"{image} holds {len(images):,} images. Give one of them.")
    scenes, problems = imagery.scenes(images, mosaic=False)
    if not scenes:
        raise SlipError("\n".join(problems.values()))
    return scenes[0]


def load_either(model: StrPath | Detector | Teacher, device: Device = "auto") -> Detector | Teacher:
    if isinstance(model, Detector | Teacher):
        return model
    return Teacher.load(model, device) if model_kind(model) == Teacher.kind else Detector.load(model, device)


def _given_objects(boxes: ArrayLike | None, category: str, scene: SceneFile) -> Objects:
    """With no boxes, the whole image. A box is clipped to the image."""
    try:
        given = np.array([0, 0, scene.width, scene.height] if boxes is None else boxes, np.float64, ndmin=2)
    except (TypeError, ValueError):
        given = np.empty(0)
    if given.shape[1:] != (4,) or len(given) > MAX_OBJECTS:
        raise SlipError(f"Give at most {MAX_OBJECTS} boxes, each of four numbers: xmin, ymin, xmax, ymax.")
    objects = Objects.from_records({"box": box, "category": category} for box in given)
    objects = objects.clipped(scene.width, scene.height)
    for box, sizes in zip(given, objects.sizes, strict=True):
        if not (sizes >= 1).all():
            where = f"{scene.name}, which is {scene.width} by {scene.height}"
            raise SlipError(f"The box {box.tolist()} covers no pixel of {where}. Give xmin, ymin, xmax, ymax.")
    return objects
