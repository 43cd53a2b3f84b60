"""One image, or one tile of an image, with its objects."""

import hashlib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from slipcli.files import sha256
from slipcli.structures.objects import Objects


@dataclass(frozen=True, eq=False)
class Scene:
    name: str  # the image's path within its source; tiles share their image's
    image_id: int | str  # unique in its data set; predictions refer to it
    width: int
    height: int
    objects: Objects
    fingerprint: str = ""  # of the whole image's bytes, so that a scene is recognised under any name and in any tile
    perceptual_hash: str | None = None  # of the whole image's looks; "" if it is too plain to have one
    split: str | None = None
    group: str | None = None  # shared by the images that `data split` took for one scene
    offset: list[int] | None = None  # a tile's x and y in the whole image
    whole_size: list[int] | None = None  # a tile's whole image: width and height
    gsd: float | None = None  # metres per pixel
    georeference: dict[str, Any] | None = None  # of these pixels, so a tile has its own
    stretch: dict[str, Any] | None = None  # how the raster's bands became 8-bit RGB

    @property
    def unit(self) -> str:
        """The same for samples whose errors may go together: tiles of one image, and images of one group."""
        return self.group or self.fingerprint

    @property
    def key(self) -> str:
        """What its whole image is recognised by: the fingerprint, and the perceptual hash once that is known."""
        return self.fingerprint if self.perceptual_hash is None else f"{self.fingerprint}:{self.perceptual_hash}"

    @property
    def pending_stretch(self) -> dict[str, Any] | None:
        """What decoding has yet to apply: a tile was stretched when it was cut."""
        return None if self.offset else self.stretch

    def to_json(self) -> dict[str, Any]:
        content = {f.name: getattr(self, f.name) for f in fields(self)} | {"objects": list(self.objects.records())}
        return {key: value for key, value in content.items() if value is not None}

    @classmethod
    def from_json(cls, content: dict[str, Any]) -> Self:
        values: dict[str, Any] = content | {"objects": Objects.from_records(content["objects"])}
        return cls(**values)


def fingerprint(image: bytes | Path) -> str:
    return (sha256(image) if isinstance(image, Path) else hashlib.sha256(image).hexdigest())[:16]


def read_key(key: str) -> tuple[str, str | None]:
    """The fingerprint and perceptual hash in `Scene.key`."""
    image, is_hashed, looks = key.partition(":")
    return image, looks if is_hashed else None


def id_key(identifier: object) -> str:
    """The same for the ids 1, 1.0 and "1"."""
    return str(int(identifier) if isinstance(identifier, float) and identifier.is_integer() else identifier)
