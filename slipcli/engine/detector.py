"""A detector's compiled twin."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from slipcli.detector.config import DetectorConfig
from slipcli.detector.interface import LEVELS, AnyDetector, Regions
from slipcli.engine.compiled import CompiledModel
from slipcli.engine.runtime import Graph, best_precision
from slipcli.files import StrPath
from slipcli.raster.base import Pixels
from slipcli.structures.poses import POSES

DENSE, DENSE_INT8, SPARSE, PROMPTS = "dense.xml", "dense-int8.xml", "sparse.xml", "prompts.safetensors"
STREAMS = 2  # tiles side by side waste less time than the same cores do on one, above all in the sparse graph

_compiling = Lock()


class CompiledDetector(CompiledModel[DetectorConfig], AnyDetector):
    image_weights = "backbone."
    threads = STREAMS + 1  # so that a tile is ready whenever a stream is

    def regions(self, images: Sequence[Pixels], poses: int = 1) -> list[Regions[Any]]:
        return [self._regions_of(image, poses) for image in images]

    def _regions_of(self, image: Pixels, poses: int) -> Regions[Any]:
        dense, sparse = self.graphs(poses)
        features = dense(np.ascontiguousarray(image))
        for pose in POSES[1:poses]:
            features = list(map(np.copy, features))
            features += dense(np.ascontiguousarray(pose.of_pixels(image)))[LEVELS:]
        sizes, faintest = np.array([image.shape[:2]], np.float32), np.array(self.min_objectness, np.float32)
        return Regions(*map(np.copy, sparse(sizes, faintest, *features)))

    def embed_prompts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        if not self._part_rows.keys() >= set(texts):
            return np.asarray(self._kept_original.embed_prompts(texts))
        return np.asarray(self._prompts["parts"][[self._part_rows[text] for text in texts]])

    @property
    def inverse_temperature(self) -> float:
        return float(self._prompts["inverse_temperature"][0])

    @cached_property
    def _prompts(self) -> dict[str, NDArray[Any]]:
        return load_file(self._entry / PROMPTS)

    def graphs(self, poses: int) -> tuple[Graph, Graph]:
        """The dense one and the sparse one."""
        with _compiling:
            if poses not in self._by_poses:
                folder = self._entry if poses == 1 else self._converted([poses], partial(self._write_poses, poses))
                dense = self._entry / (DENSE_INT8 if self.precision == "int8" else DENSE)
                self._by_poses[poses] = Graph(dense, self.precision, STREAMS), Graph(folder / SPARSE, "fp32", STREAMS)
            return self._by_poses[poses]

    @cached_property
    def _by_poses(self) -> dict[int, tuple[Graph, Graph]]:
        return {}

    def _precisions(self) -> list[str]:
        return ["int8"] * (self._entry / DENSE_INT8).exists() + super()._precisions()

    def _write_graphs(self, folder: Path) -> None:
        from safetensors.numpy import save_file

        from slipcli.engine.detector_graphs import write_dense, write_sparse
        from slipcli.engine.int8 import write_int8

        original = self._original()
        write_dense(original, folder / DENSE)
        if best_precision() == "bf16":
            with suppress(RuntimeError):  # a backbone that OpenVINO cannot run in integers stays in floats
                write_int8(folder / DENSE, folder / DENSE_INT8)
        write_sparse(original, 1, folder / SPARSE)
        parts = original.embed_prompts(list(self._part_rows))
        save_file({"parts": parts, "inverse_temperature": np.array([original.inverse_temperature])}, folder / PROMPTS)

    def _write_poses(self, poses: int, folder: Path) -> None:
        from slipcli.engine.detector_graphs import write_sparse

        write_sparse(self._original(), poses, folder / SPARSE)

    @staticmethod
    def load_original(folder: StrPath, device: str) -> Any:
        from slipcli.detector.model import Detector

        return Detector.load(folder, device)
