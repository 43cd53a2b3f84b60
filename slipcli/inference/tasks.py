"""What is looked at in one scene, and all that its regions are made from."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from slipcli.inference.imagery import Imagery, SceneFile
from slipcli.inference.sliding_window import BadImageError, SlidingWindow
from slipcli.raster.aoi import Areas


@dataclass(eq=False)
class SceneTask:
    scene: SceneFile
    polygons: list[tuple[str, shapely.Geometry]] | None  # the named areas of interest that it shows, in its pixels
    scale: float = 0  # until its source's is chosen

    @classmethod
    def of(cls, scene: SceneFile, areas: Areas | None) -> "SceneTask":
        if areas is None:
            return cls(scene, None)
        with scene.open() as raster:
            named = zip(areas.names, areas.in_pixels(raster), strict=True)
        return cls(scene, [(name, polygon) for name, polygon in named if polygon.area])

    @property
    def is_outside_the_areas(self) -> bool:
        return self.polygons == []

    @cached_property
    def area(self) -> shapely.Geometry | None:
        return None if self.polygons is None else shapely.union_all([polygon for _, polygon in self.polygons])

    @cached_property
    def content(self) -> dict[str, Any]:
        content: dict[str, Any] = {"image": self.scene.digest()}
        if self.scene.aspect != 1:
            content["aspect"] = self.scene.aspect
        if self.area is not None:
            content["area"] = self.area.wkb_hex
        return content

    def made_from(self, window: SlidingWindow, imagery: Imagery, precision: str | None = None) -> dict[str, Any]:
        """The order and the omissions keep the names that index entries of format version 1 have."""
        reading, settings = reading_of(window, imagery), window.settings() | {"scale": self.scale}
        settings["precision"] = precision or settings["precision"]
        if settings["precision"] == "fp32":
            del settings["precision"]
        return {"image": self.content["image"], "model": reading["model"]} | settings | reading | self.content

    def check_unchanged(self) -> None:
        if self.scene.digest() != self.content["image"]:
            raise BadImageError(f"{self.scene.name} changed while it was being read. Run the command again.")


def reading_of(window: SlidingWindow, imagery: Imagery) -> dict[str, Any]:
    """Which model sees which pixels."""
    bands = list(imagery.bands) if imagery.bands else None
    nodata = imagery.nodata if imagery.nodata is not None and np.isfinite(imagery.nodata) else None
    return {"model": window.detector.identity, "bands": bands, "nodata": nodata}
