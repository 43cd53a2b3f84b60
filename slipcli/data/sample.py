"""A scene together with its encoded image."""

import io
from dataclasses import dataclass

from PIL import Image

from slipcli.data.scene import Scene
from slipcli.errors import SlipError


@dataclass(frozen=True)
class Sample:
    scene: Scene
    encoded: bytes
    extension: str  # lower case, without the dot

    def image(self) -> Image.Image:
        """Decoded to 8-bit RGB, in the frame that the boxes use."""
        try:
            image = Image.open(io.BytesIO(self.encoded))
            image.load()
        except OSError as error:
            raise SlipError(f"The image '{self.scene.name}' cannot be decoded ({error}). Replace it.") from None
        return image if image.mode == "RGB" else image.convert("RGB")
