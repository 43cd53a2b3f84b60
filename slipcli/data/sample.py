"""A scene together with its encoded image."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, Self

from PIL import Image

from slipcli.raster.base import Raster
from slipcli.raster.opening import open_raster
from slipcli.structures.scene import Scene


@dataclass(frozen=True)
class Sample:
    scene: Scene
    encoded: bytes
    extension: str  # lower case, without the dot

    def with_scene(self, **changes: Any) -> Self:
        return replace(self, scene=replace(self.scene, **changes))

    def raster(self) -> AbstractContextManager[Raster]:
        return open_raster(self.encoded, stretch=self.scene.pending_stretch, name=f"'{self.scene.name}'")

    def image(self) -> Image.Image:
        """Decoded to 8-bit RGB, in the frame that the boxes use."""
        with self.raster() as raster:
            return raster.image()
