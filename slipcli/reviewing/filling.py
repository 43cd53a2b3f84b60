"""Filling the cache: the one step of a review that runs a model."""

from collections.abc import Iterator, Sequence

import numpy as np
from safetensors.numpy import save_file

from slipcli.data.dataset import Dataset
from slipcli.data.known_scenes import KnownScenes
from slipcli.engine.opening import running_teacher
from slipcli.errors import SlipError
from slipcli.files import StorageError, StrPath
from slipcli.modeling.cpu_kernels import sped_up
from slipcli.modeling.devices import Device, rough_precision
from slipcli.modeling.model_folder import writing_safetensors
from slipcli.modeling.ranks import join_ranks
from slipcli.progress import Meter, meter, note
from slipcli.reviewing.cache import Cache, logits_name
from slipcli.reviewing.parts import Arrays, Part, ReadSample, write_part
from slipcli.teacher.crops import CropSettings
from slipcli.teacher.embedding import embed_objects
from slipcli.teacher.interface import AnyTeacher
from slipcli.teacher.model import Teacher, TeacherConfig
from slipcli.teacher.pretrained import CLIP_DEVIATION, CLIP_MEAN, architecture_of, load_clip
from slipcli.teacher.recipe import BaseClip
from slipcli.vocabulary.dictionary import Dictionary

CLIP = BaseClip(name="ViT-B-32-quickgelu", weights="openai")
CLIP_CROP = CropSettings(size=224, context=0.1, margin=24)  # the margin leaves a car smaller than a bus


def fill(cache: Cache, teacher: StrPath | None, device: Device) -> None:
    """Write the files that are missing, and delete those of earlier data or models."""
    if cache.reader == "plain":
        _write_parts(cache, None)
    elif teacher:
        # In the engine that `care calibrate` uses, since other arithmetic could change a top value, and so a draw.
        with running_teacher(teacher, device, alone=True) as (model, _):
            _write_parts(cache, model)
            _write_logits(cache, model)
    else:
        with join_ranks(device, training="auto", alone=True) as ranks:
            clip = sped_up(untuned_clip(cache.dictionary).to(ranks.device))
            with rough_precision(ranks.device):
                _write_parts(cache, clip)
            _write_logits(cache, clip)
    cache.remove_outdated()


def untuned_clip(dictionary: Dictionary) -> Teacher:
    config = TeacherConfig(
        dictionary=dictionary,
        categories=[],
        mean=CLIP_MEAN,
        deviation=CLIP_DEVIATION,
        architecture=architecture_of(CLIP),
        crop=CLIP_CROP,
    )
    return Teacher(config, load_clip(CLIP, CLIP_CROP.size)).eval()


def _write_parts(cache: Cache, model: AnyTeacher | None) -> None:
    missing = {path: samples for path, samples in cache.parts.items() if not path.exists()}
    data, width = cache.data, model.config.architecture.embed_dim if model else 0
    with meter("Reading objects", len(data), len(data) - sum(map(len, missing.values()))) as progress:
        for path, samples in missing.items():
            try:
                write_part(path, _read(data, samples, model, progress), width)
            except StorageError:
                raise
            except SlipError:
                if not (faults := data.bad_images(samples)):
                    raise
                for fault in faults.values():
                    note(f"Left out: {fault}")
                write_part(path, _read(data, [one for one in samples if one not in faults], model, progress), width)


def _read(data: Dataset, indices: Sequence[int], model: AnyTeacher | None, progress: Meter) -> Iterator[ReadSample]:
    if model is None:
        for index, sample in zip(indices, data.read(indices), strict=True):
            yield ReadSample(index, sample, np.zeros(0, np.intp), np.zeros((0, 0), np.float32), False)
            progress.advance()
        return
    known = KnownScenes(model.trained_on)
    for index, embedded in zip(indices, embed_objects(model, data, indices), strict=True):
        yield ReadSample(index, embedded.sample, embedded.rows, embedded.embeddings, embedded.sample in known)
        progress.advance()


def _write_logits(cache: Cache, model: AnyTeacher) -> None:
    pieces: dict[str, list[np.ndarray]] = {}
    for part in map(Part.read, cache.parts):
        categories = np.array([model.dictionary.find_category(one["category"]) for one in part.descriptions], object)
        for category in filter(None, set(categories)):
            if not (dimensions := model.dictionary.categories[category]):
                continue
            embeddings = part.arrays["embedding"][categories[part.arrays["description"]] == category]
            for dimension, logits in model.logits(embeddings, category).items():
                lacking = len(dimensions[dimension]) + 1 - logits.shape[1]  # if it never met "none of these"
                padded = np.pad(logits, [(0, 0), (0, lacking)], constant_values=-np.inf)
                pieces.setdefault(logits_name(category, dimension), []).append(padded)
    arrays: Arrays = {name: np.concatenate(own) for name, own in pieces.items()}
    with writing_safetensors(cache.logits_path) as scratch:
        save_file(arrays, scratch)
