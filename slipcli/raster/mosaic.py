"""Neighbouring and overlapping rasters, read as one scene."""

import math
from collections import OrderedDict
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from slipcli.errors import SlipError
from slipcli.files import Location
from slipcli.raster.array import ArrayRaster
from slipcli.raster.base import Mask, Pixels, Raster
from slipcli.raster.digests import digest_raster, joint_digest
from slipcli.raster.footprints import border, carry
from slipcli.raster.georeference import Georeference, require_georeference
from slipcli.raster.opening import open_raster
from slipcli.raster.stretch import SURVEY_SIDE, measure_stretch
from slipcli.raster.warping import EDGE_TOLERANCE, bounding_window, warp
from slipcli.raster.windows import Window

MAX_OPEN_FILES = 32
MAX_DECODED_PIXELS = 100_000_000  # of the open pictures that are held whole
MAX_SIDE = 2_000_000


class Member(NamedTuple):
    path: Location
    georeference: Georeference
    width: int
    height: int
    stretched_depth: str | None  # the type of its values, if they need a stretch


def open_mosaic(
    paths: Sequence[Location],
    *,
    bands: Sequence[int] | None = None,
    nodata: float | None = None,
    crs: str | None = None,
) -> AbstractContextManager["MosaicRaster"]:
    """Give it one of `footprints.touching_groups`, so that it spans no wide empty ground."""
    reading: dict[str, Any] = {"bands": bands, "nodata": nodata, "crs": crs}
    members = []
    for path in paths:
        with open_raster(path, **reading) as raster:
            place = require_georeference(raster.name, raster.georeference, "it has no place in a mosaic")
            members.append(Member(path, place, raster.width, raster.height, raster.stretched_depth))
    return closing(MosaicRaster(members, reading))


class MosaicRaster(Raster):
    """On the grid, and in the CRS, of its finest member. Gaps are nodata.

    Where members overlap, the finer one shows, and of equally fine ones the first. Files are opened as they are read.
    """

    is_self_contained = False

    def __init__(self, members: Sequence[Member], reading: dict[str, Any]) -> None:
        self.paths = [member.path for member in members]
        self.name = str(self.paths[0]) + (f" and {len(members) - 1} more" if len(members) > 1 else "")
        self._members = sorted(members, key=_coarseness)
        self._reading = reading
        self._open: OrderedDict[int, tuple[Raster, ExitStack]] = OrderedDict()

        grid = self._members[0].georeference
        borders = np.array([carry(border(member), member.georeference, grid) for member in self._members])
        if not np.ptp(borders, axis=(0, 1)).max() <= MAX_SIDE:
            raise SlipError(
                f"The mosaic of {self.name} is over {MAX_SIDE:,} pixels long, the limit. Give fewer rasters."
            )
        left, top, self.width, self.height = bounding_window(borders)
        self.georeference = self._grid = grid.moved(left, top)
        self._borders = borders - [left, top]
        self._low, self._high = self._borders.min(axis=1), self._borders.max(axis=1)

    def read(self, window: Window) -> tuple[Pixels, Mask]:
        x, y, width, height = window
        pixels, valid = np.zeros((height, width, 3), np.uint8), np.zeros((height, width), np.bool_)
        is_settled = valid.copy()  # black may be a collar that nothing declares, so it hides no neighbour
        low, high = np.maximum(self._low, (x, y)), np.minimum(self._high, (x + width, y + height))
        for number in np.flatnonzero((high - low > 2 * EDGE_TOLERANCE).all(axis=1)).tolist():
            part = bounding_window(np.array([low[number], high[number]]))
            region = np.s_[part.y - y : part.y - y + part.height, part.x - x : part.x - x + part.width]
            if is_settled[region].all():
                continue
            member, target = self._members[number], self._grid.moved(part.x, part.y)
            found, has_data = warp(self._raster(number), member.georeference, target, part.width, part.height)
            np.copyto(pixels[region], found, where=(has_data & ~is_settled[region])[..., None])
            valid[region] |= has_data
            is_settled[region] |= (found[..., 0] | found[..., 1] | found[..., 2]) > 0
        return pixels, valid

    def overview(self, longest_side: int) -> Image.Image:
        width, height = self.shrunk_size(longest_side)
        if (width, height) == (self.width, self.height):
            return Image.fromarray(self.read(Window(0, 0, width, height))[0])
        shrink = np.array([self.width / width, self.height / height])
        grid, canvas = self._grid.scaled(*shrink), np.zeros((height, width, 3), np.uint8)
        for number, member in reversed(list(enumerate(self._members))):
            x, y, across, down = bounding_window(self._borders[number] / shrink)
            region = canvas[y : y + down, x : x + across]
            small = ArrayRaster(np.asarray(self._raster(number).overview(max(across, down, 1))))
            place = member.georeference.scaled(member.width / small.width, member.height / small.height)
            found, _ = warp(small, place, grid.moved(x, y), region.shape[1], region.shape[0])
            np.copyto(region, found, where=found.any(axis=-1, keepdims=True))  # nodata is black
        return Image.fromarray(canvas)

    def digest(self) -> str:
        return joint_digest([digest_raster(member.path) for member in self._members])

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1][1].close()

    @cached_property
    def _stretches(self) -> dict[str, dict[str, Any]]:
        """One for each depth, measured on all of its members in proportion to their areas."""
        stretches = {}
        for depth in {member.stretched_depth for member in self._members if member.stretched_depth}:
            members = [member for member in self._members if member.stretched_depth == depth]
            thinning = min(1, SURVEY_SIDE / math.sqrt(sum(member.width * member.height for member in members)))
            surveys = []
            for member in members:
                with open_raster(member.path, **self._reading) as raster:
                    surveys.append(raster.survey(math.ceil(max(member.width, member.height) * thinning)))
            stretches[depth] = measure_stretch([np.concatenate(band) for band in zip(*surveys, strict=True)])
        return stretches

    def _raster(self, number: int) -> Raster:
        if number not in self._open:
            while len(self._open) >= MAX_OPEN_FILES or self._decoded_pixels() > MAX_DECODED_PIXELS:
                self._open.popitem(last=False)[1][1].close()
            member, handle = self._members[number], ExitStack()
            limits = self._stretches[member.stretched_depth] if member.stretched_depth else {}
            raster = handle.enter_context(open_raster(member.path, **self._reading))
            if limits:
                raster.stretch = limits
            self._open[number] = raster, handle
        self._open.move_to_end(number)
        return self._open[number][0]

    def _decoded_pixels(self) -> int:
        return sum(raster.width * raster.height for raster, _ in self._open.values() if raster.encoded)


def _coarseness(member: Member) -> float:
    a, b, _, d, e, _ = member.georeference.transform
    metres = member.georeference.gsd(member.width / 2, member.height / 2)
    return metres or math.sqrt(abs(a * e - b * d))
