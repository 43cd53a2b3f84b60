"""Ordinary 8-bit pictures, decoded whole by Pillow and only once pixels are asked for."""

import io
import struct
from contextlib import suppress
from functools import cached_property
from typing import Self

import numpy as np
from PIL import BmpImagePlugin, ExifTags, Image, ImageFile, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

from slipcli.raster.base import Mask, Pixels, Raster, unreadable
from slipcli.raster.damage import check_jpeg, check_png, jpeg_has_mask
from slipcli.raster.windows import Window

MAX_PIXELS = 40_000_000
MAX_BYTES = 128_000_000

_DECODERS: dict[str, type[ImageFile.ImageFile]] = {
    "jpg": JpegImagePlugin.JpegImageFile,
    "png": PngImagePlugin.PngImageFile,
    "bmp": BmpImagePlugin.BmpImageFile,
    "webp": WebPImagePlugin.WebPImageFile,
}
_DAMAGE = (OSError, SyntaxError, ValueError)


class PlainRaster(Raster):
    encoded: bytes

    def __init__(self, image: ImageFile.ImageFile, encoded: bytes, name: str, extension: str) -> None:
        self._image, self.encoded, self.name, self.extension = image, encoded, name, extension
        self.width, self.height = image.size
        self._header_bytes = image.fp.tell() if image.fp else 0
        if "exif" in image.info:
            with suppress(*_DAMAGE, struct.error):  # no viewer turns a picture by a tag that it cannot read
                self.orientation = image.getexif().get(ExifTags.Base.Orientation, 1)

    @staticmethod
    def suits(extension: str, file_size: int) -> bool:
        return extension in _DECODERS and file_size <= MAX_BYTES

    @classmethod
    def open(cls, encoded: bytes, name: str, extension: str) -> Self | None:
        """None for an image that Pillow would misread, or that is better read by windows."""
        try:
            image = _DECODERS[extension](io.BytesIO(encoded))
        except _DAMAGE as error:
            raise unreadable(name, error) from None
        is_deep = extension == "png" and ";16" in str(image.tile[0].args if image.tile else "")
        has_mask = image.has_transparency_data or (extension == "jpg" and jpeg_has_mask(encoded))
        if is_deep or has_mask or image.width * image.height > MAX_PIXELS:
            return None
        return cls(image, encoded, name, extension)

    def read(self, window: Window) -> tuple[Pixels, Mask]:
        x, y, width, height = window
        return np.array(self._rgb.crop((x, y, x + width, y + height))), np.ones((height, width), np.bool_)

    def overview(self, longest_side: int) -> Image.Image:
        size = self.shrunk_size(longest_side)
        return self._rgb if size == self._rgb.size else self._rgb.resize(size, Image.Resampling.BOX)

    def check_intact(self, *, thorough: bool = False) -> None:
        if self.extension == "png":
            check_png(self.encoded, self.name)
        if self.extension == "jpg":
            is_progressive = "progressive" in self._image.info
            check_jpeg(self.encoded, self.name, self._header_bytes, is_progressive=is_progressive, thorough=thorough)
        if thorough or self.extension not in ("png", "jpg"):
            self.image()

    def close(self) -> None:
        """No file is held open."""

    @cached_property
    def _rgb(self) -> Image.Image:
        try:
            self._image.load()
        except _DAMAGE as error:
            raise unreadable(self.name, error) from None
        return self._image if self._image.mode == "RGB" else self._image.convert("RGB")
