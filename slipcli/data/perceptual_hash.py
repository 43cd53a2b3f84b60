"""A hash of what an image looks like, which hardly changes when it is compressed again or resized."""

import io
from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from PIL import Image, JpegImagePlugin

from slipcli.data.sample import Sample
from slipcli.data.threads import in_threads
from slipcli.raster.base import Raster

SIDE = 64  # of the grey preview
FREQUENCIES = 16  # the lowest in each direction, each giving one bit
MAX_DISTANCE = 16  # bits of 256 in which two copies may differ; unrelated images differ in about 128
MIN_TEXTURE = 0.25  # the share of the preview's pixels that differ from their neighbour
MIN_AMPLITUDE = 1.0  # of the median frequency, in grey levels; below it, rounding would decide the bits

_COSINES = np.cos(np.pi * np.outer(np.arange(1, FREQUENCIES + 1), np.arange(SIDE) + 0.5) / SIDE) * np.sqrt(2 / SIDE)


def hash_raster(raster: Raster) -> str:
    return _hash(raster.overview(4 * SIDE))


def with_hash(sample: Sample) -> Sample:
    """With the hash of its pixels, unless it has one. Raises if they cannot be read."""
    is_hashed = sample.scene.perceptual_hash is not None
    return sample if is_hashed else sample.with_scene(perceptual_hash=_hash_pixels(sample))


def with_hashes(samples: Iterable[Sample]) -> Iterator[Sample]:
    return in_threads(with_hash, samples)


def _hash_pixels(sample: Sample) -> str:
    if sample.extension == "jpg" and not sample.scene.pending_stretch:
        # JPEG decodes several times faster in grey at an eighth of its size. If it fails, the raster says why.
        with suppress(OSError, SyntaxError, ValueError):
            image = JpegImagePlugin.JpegImageFile(io.BytesIO(sample.encoded))
            _, extent = image.draft("L", (SIDE, SIDE)) or (None, None)
            return _hash(image, extent)
    with sample.raster() as raster:
        return hash_raster(raster)


class HashIndex:
    """Finds the hashes that are near one."""

    def __init__(self, hashes: list[str]) -> None:
        self._words = _words("".join(hashes))
        self._first_words = self._words[:, 0].copy()

    def __len__(self) -> int:
        return len(self._words)

    def near(self, wanted: str) -> list[int]:
        words = _words(wanted)[0]
        # One word of the four rules out nearly all.
        rows = np.flatnonzero(np.bitwise_count(self._first_words ^ words[0]) <= MAX_DISTANCE)
        distances = np.bitwise_count(self._words[rows] ^ words).sum(axis=1)
        return [int(row) for row in rows[distances <= MAX_DISTANCE]]


def _hash(image: Image.Image, extent: tuple[float, float, float, float] | None = None) -> str:
    """64 hex digits, or "" for a picture that is too small or plain to be told from others."""
    grey = np.asarray(image.convert("L").resize((SIDE, SIDE), Image.Resampling.BILINEAR, extent), np.float64)
    amplitudes = _COSINES @ grey @ _COSINES.T
    texture = np.mean(grey[:, 1:] != grey[:, :-1])
    if min(image.size) < SIDE // 2 or texture < MIN_TEXTURE or np.median(np.abs(amplitudes)) < MIN_AMPLITUDE:
        return ""
    return np.packbits(amplitudes > 0).tobytes().hex()


def _words(hashes: str) -> NDArray[np.uint64]:
    return np.frombuffer(bytes.fromhex(hashes), np.uint64).reshape(-1, FREQUENCIES**2 // 64)
