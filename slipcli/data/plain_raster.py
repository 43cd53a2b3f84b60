"""Ordinary 8-bit pictures, decoded whole by Pillow and only once pixels are asked for."""

import io
import os
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from PIL import BmpImagePlugin, ExifTags, Image, ImageFile, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

from slipcli.data.raster import Mask, Pixels, Raster, unreadable
from slipcli.data.tiles import Window

MAX_PIXELS = 40_000_000

_DECODERS: dict[str, type[ImageFile.ImageFile]] = {
    "jpg": JpegImagePlugin.JpegImageFile,
    "png": PngImagePlugin.PngImageFile,
    "bmp": BmpImagePlugin.BmpImageFile,
    "webp": WebPImagePlugin.WebPImageFile,
}
_ENDINGS = {"jpg": b"\xff\xd9", "png": b"IEND\xaeB`\x82"}
_WORLD_FILES = {"jpg": ".jgw", "png": ".pgw", "bmp": ".bpw", "webp": ".wld"}
_DAMAGE = (OSError, SyntaxError, ValueError)


class PlainRaster(Raster):
    def __init__(self, image: ImageFile.ImageFile, name: str, extension: str) -> None:
        self._image, self.name, self.extension = image, name, extension
        self.width, self.height = image.size
        if "exif" in image.info:
            self.orientation = image.getexif().get(ExifTags.Base.Orientation, 1)

    @classmethod
    def open(cls, source: Path | bytes, name: str, extension: str) -> Self | None:
        """None for an image that Pillow would misread, or that is better read by windows."""
        if extension not in _DECODERS:
            return None
        try:
            image = _DECODERS[extension](source if isinstance(source, Path) else io.BytesIO(source))
        except _DAMAGE as error:
            raise unreadable(name, error) from None
        is_deep = extension == "png" and ";16" in str(image.tile[0].args if image.tile else "")
        if is_deep or image.has_transparency_data or image.width * image.height > MAX_PIXELS:
            image.close()
            return None
        raster = cls(image, name, extension)
        if isinstance(source, Path) and _has_world_file(source, extension):
            from slipcli.data.gdal_raster import sidecar_georeference

            raster.georeference = sidecar_georeference(source, extension)
        return raster

    def read(self, window: Window) -> tuple[Pixels, Mask]:
        x, y, width, height = window
        return np.array(self._rgb.crop((x, y, x + width, y + height))), np.ones((height, width), np.bool_)

    def overview(self, longest_side: int) -> Image.Image:
        size = self.shrunk_size(longest_side)
        return self._rgb if size == self._rgb.size else self._rgb.resize(size, Image.Resampling.BOX)

    def check_complete(self, encoded: bytes) -> None:
        if self.extension not in _ENDINGS or not encoded.endswith(_ENDINGS[self.extension]):
            super().check_complete(encoded)

    def close(self) -> None:
        # Unlike Image.close, this leaves the pixels to whoever holds them.
        self._image.__exit__(None, None, None)

    @cached_property
    def _rgb(self) -> Image.Image:
        try:
            self._image.load()
        except _DAMAGE as error:
            raise unreadable(self.name, error) from None
        return self._image if self._image.mode == "RGB" else self._image.convert("RGB")


def _has_world_file(path: Path, extension: str) -> bool:
    stem, short = str(path).removesuffix(path.suffix), _WORLD_FILES[extension]
    names = (stem + short, stem + short.upper(), stem + ".wld", f"{path}w", f"{path}.aux.xml")
    return any(os.access(name, os.F_OK) for name in names)
