"""What packing and detection see of an image file."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from slipcli.errors import SlipError
from slipcli.files import Location
from slipcli.raster.georeference import Georeference
from slipcli.raster.windows import Window

Pixels = NDArray[np.uint8]
Mask = NDArray[np.bool_]

MAX_WHOLE_PIXELS = 150_000_000  # more than this is only ever read by windows
STRIP_PIXELS = 2**23


class Raster(ABC):
    """An image of any size and depth, read by windows as 8-bit RGB with a mask. One thread may use it at a time.

    Pixels are as stored: an EXIF orientation is reported, never applied.
    """

    name: str
    extension: str  # of the format that the bytes really have
    width: int
    height: int
    source: Location | None = None  # None for an image in memory
    encoded: bytes | None = None  # the file, if it had to be read whole
    is_self_contained = True  # whether the file's bytes alone give these pixels and this mask
    stretched_depth: str | None = None  # the type of its values, if they need a stretch
    orientation: int = 1
    georeference: Georeference | None = None

    @abstractmethod
    def read(self, window: Window) -> tuple[Pixels, Mask]:
        """(H, W, 3) RGB, black where there is no data, and (H, W) True where there is. The window lies inside."""

    @abstractmethod
    def overview(self, longest_side: int) -> Image.Image:
        """All of it as RGB, shrunk if it is longer than this."""

    @abstractmethod
    def close(self) -> None: ...

    def check_intact(self, *, thorough: bool = False) -> None:
        """Raise if the file is damaged. Unless `thorough`, a JPEG or PNG that shows no sign of it is not decoded."""
        rows = max(1, STRIP_PIXELS // self.width)
        for top in range(0, self.height, rows):
            self.read(Window(0, top, self.width, min(rows, self.height - top)))

    def digest(self) -> str | None:
        """It changes with any of the raster's files. None for an image in memory."""
        from slipcli.raster.digests import digest_raster

        return digest_raster(self.source) if self.source else None

    def assume_crs(self, crs: str | None) -> None:
        """For a georeference that names none."""
        if self.georeference and not self.georeference.crs:
            self.georeference = self.georeference._replace(crs=crs)

    def image(self) -> Image.Image:
        self.check_fits_memory()
        return self.overview(max(self.width, self.height))

    def check_fits_memory(self) -> None:
        if self.width * self.height > MAX_WHOLE_PIXELS:
            size = f"{self.width:,} x {self.height:,} pixels, and the limit for one sample is {MAX_WHOLE_PIXELS:,}"
            raise SlipError(f"{self.name} has {size}. Cut it up with `slip data pack --tile 1024`.")

    def shrunk_size(self, longest_side: int) -> tuple[int, int]:
        scale = min(1, longest_side / max(self.width, self.height))
        return max(1, round(self.width * scale)), max(1, round(self.height * scale))

    @cached_property
    def stretch(self) -> dict[str, Any] | None:
        """How the bands become 8-bit RGB; None if they need no help."""
        return None

    def survey(self, longest_side: int) -> list[NDArray[Any]]:
        """The values of red, green and blue that a stretch is measured on, from a copy thinned to this size."""
        return list(np.asarray(self.overview(longest_side)).reshape(-1, 3).T)

    @property
    def gsd(self) -> float | None:
        """Metres on the ground per pixel, at the centre."""
        return self.georeference.gsd(self.width / 2, self.height / 2) if self.georeference else None

    @property
    def pixel_size(self) -> tuple[float, float] | None:
        """Metres on the ground along x and along y, at the centre. They differ in a raster that is in degrees."""
        return self.georeference.pixel_size(self.width / 2, self.height / 2) if self.georeference else None


def unreadable(name: str, cause: object) -> SlipError:
    return SlipError(f"The image {name} cannot be read ({cause}). Replace it, or remove it.")
