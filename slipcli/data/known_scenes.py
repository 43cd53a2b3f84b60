"""Recognising the scenes that a model was trained or calibrated on."""

from collections.abc import Iterable

from slipcli.data.dataset import Dataset
from slipcli.data.perceptual_hash import HashIndex, with_hash
from slipcli.data.sample import Sample
from slipcli.structures.scene import read_key


class KnownScenes:
    """Whole images, known by their bytes under any name and in any tile, and by their looks if they were saved again.

    Args:
        keys: From `Dataset.scene_keys`. A bare fingerprint, as earlier versions stored, matches the same bytes only.
    """

    def __init__(self, keys: Iterable[str]) -> None:
        parts = [read_key(key) for key in keys]
        self._fingerprints = {fingerprint for fingerprint, _ in parts}
        self._hashes = HashIndex([looks for _, looks in parts if looks])

    def __len__(self) -> int:
        return len(self._fingerprints)

    def __contains__(self, sample: Sample) -> bool:
        if sample.scene.fingerprint in self._fingerprints:
            return True
        return bool(self._hashes) and self._knows(sample.scene.fingerprint, with_hash(sample).scene.perceptual_hash)

    def count_in(self, data: Dataset) -> int:
        """How many of the data's whole images are known."""
        if not self._hashes:
            return len(self._fingerprints & data.fingerprints())
        parts = map(read_key, data.scene_keys())
        return len({fingerprint for fingerprint, looks in parts if self._knows(fingerprint, looks)})

    def _knows(self, fingerprint: str, looks: str | None) -> bool:
        return fingerprint in self._fingerprints or bool(looks and self._hashes.near(looks))
