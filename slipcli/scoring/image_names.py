"""Which image of a data set a prediction means."""

import unicodedata
from collections.abc import Sequence
from pathlib import PurePosixPath, PureWindowsPath

from slipcli.errors import SlipError, option
from slipcli.structures.scene import Scene, id_key


class ImageFinder:
    """Predictions made for a data set use its ids. `slip detect` knows no ids, and gives paths."""

    def __init__(self, scenes: Sequence[Scene], wholes: Sequence[Scene]) -> None:
        self._ids = {str(scene.image_id): number for number, scene in enumerate(scenes)}
        self._tiled = {_parts(scene.name)[-1:] for scene in scenes if scene.offset is not None}
        self._paths: dict[str, list[tuple[tuple[str, ...], int]]] = {}
        self._claimed: dict[int, tuple[str, ...]] = {}
        named = enumerate(wholes, start=len(scenes)) if wholes else enumerate(scenes)
        for number, scene in named:
            if scene.offset is None and (parts := _parts(scene.name)):
                for key in {parts[-1], PurePosixPath(parts[-1]).stem}:
                    self._paths.setdefault(key, []).append((parts, number))

    def find(self, image_id: float | str | None, file_name: str | None) -> int:
        key = id_key(image_id)
        if file_name and (number := self._find_path(file_name)) is not None:
            return number
        if key in self._ids:
            return self._ids[key]
        if isinstance(image_id, str) and (number := self._find_path(image_id)) is not None:
            return number
        if image_id is None and not file_name:
            raise SlipError("it has no 'image_id'. Give the id or the file name of an image of the data.")
        if _parts(file_name or key)[-1:] in self._tiled:
            mend = "Score it against the untiled data, or with `slip eval detection --rule dota`."
            raise SlipError(f"it is for the whole image '{file_name or key}', but the data holds tiles. {mend}")
        raise SlipError(f"the data has no image with the id or name '{file_name or key}'. Check {option('data')}.")

    def _find_path(self, path: str) -> int | None:
        """The image of the same file name whose folders agree best, read from the end."""
        parts = _parts(path)
        candidates = self._paths.get(parts[-1], []) if parts else []
        ranked = sorted(((_agreement(parts, own), number) for own, number in candidates), reverse=True)
        if len(ranked) > 1 and ranked[0][0] == ranked[1][0]:
            raise SlipError(f"several images of the data are named '{parts[-1]}'. Give its folder too, or its id.")
        if not ranked:
            return None
        number = ranked[0][1]
        other = self._claimed.setdefault(number, parts)
        if _agreement(parts[:-1], other[:-1])[0] < min(len(parts), len(other)) - 1:
            mend = "Keep the predictions for the one that the data holds."
            raise SlipError(f"'{path}' and '{'/'.join(other)}' would be the same image of the data. {mend}")
        return number


def _parts(path: str) -> tuple[str, ...]:
    return PureWindowsPath(unicodedata.normalize("NFC", path)).parts  # splits at either kind of slash


def _agreement(a: tuple[str, ...], b: tuple[str, ...]) -> tuple[int, bool]:
    shared = next((n for n, (x, y) in enumerate(zip(a[::-1], b[::-1], strict=False)) if x != y), min(len(a), len(b)))
    return shared, shared == len(b)
