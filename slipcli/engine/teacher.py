"""A teacher's compiled twin."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from slipcli.engine.compiled import CompiledModel
from slipcli.engine.runtime import Graph
from slipcli.files import StrPath
from slipcli.raster.base import Pixels
from slipcli.teacher.config import TeacherConfig
from slipcli.teacher.interface import AnyTeacher, Embeddings

IMAGE_TOWER, PROMPTS = "image.xml", "prompts.safetensors"


class CompiledTeacher(CompiledModel[TeacherConfig], AnyTeacher):
    image_weights = "clip.visual."

    def embed_as_posed(self, crops: Pixels) -> Embeddings:
        return np.copy(self._image_tower(np.ascontiguousarray(crops))[0])

    def choice_weights(self, category: str) -> Embeddings:
        return self._prompts[category]

    @cached_property
    def _image_tower(self) -> Graph:
        return Graph(self._entry / IMAGE_TOWER, self.precision)

    @cached_property
    def _prompts(self) -> dict[str, Embeddings]:
        stored = load_file(self._entry / PROMPTS)
        return {category: stored[str(number)] for number, category in enumerate(self.dictionary.categories)}

    def _write_graphs(self, folder: Path) -> None:
        from slipcli.engine.tracing import example_pixels, write_graph

        original, size = self._original(), self.crop.size
        example, other = example_pixels(3, size, size), example_pixels(1, size, size)
        write_graph(original, _embed, [(example, [0])], folder / IMAGE_TOWER, check_on=[other])
        weights = map(original.choice_weights, self.dictionary.categories)
        save_file({str(number): own for number, own in enumerate(weights)}, folder / PROMPTS)

    @staticmethod
    def load_original(folder: StrPath, device: str) -> Any:
        from slipcli.teacher.model import Teacher

        return Teacher.load(folder, device)


def _embed(teacher: Any, crops: Any) -> list[Any]:
    return [teacher(crops.movedim(-1, 1))]
