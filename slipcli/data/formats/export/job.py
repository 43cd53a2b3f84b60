"""What the writers of the forms that have no place for slip's own fields share."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from slipcli.data.dataset import Dataset
from slipcli.data.formats.companion import folder_digest
from slipcli.data.formats.export.images import FlatNames, as_tools_show_it
from slipcli.data.formats.export.label_space import LabelSpace
from slipcli.data.formats.fields import Record
from slipcli.data.formats.provenance import Provenance, scene_fields
from slipcli.progress import track
from slipcli.structures.scene import Scene, fingerprint

Save = Callable[[Scene, str, bytes | None], str]  # stores an image's bytes, if any, and gives its path in the export


@dataclass
class ExportJob:
    data: Dataset
    format: str
    labels: LabelSpace
    provenance: Provenance
    with_images: bool
    annotations: int = 0
    notes: Counter[str] = field(default_factory=Counter)  # objects, by what the form made of them
    files: dict[str, Record] = field(default_factory=dict)  # the companion's rows, by the image's path

    def scenes(self, save: Save) -> Iterator[tuple[str, Scene]]:
        """Each with its image's path, once the image is saved under a name that no other has."""
        names = FlatNames()
        if self.with_images:
            samples = map(as_tools_show_it, self.data)
            rows = ((sample.scene, sample.extension, sample.encoded) for sample in samples)
        else:
            rows = ((scene, None, None) for scene in self.data.scenes())  # type: ignore[misc]
        for scene, extension, encoded in track(rows, "Exporting", len(self.data)):
            path = save(scene, names.take(scene, extension), encoded)
            self.remember(path, scene, encoded)
            yield path, self.labels.spelled(scene)

    def remember(self, path: str, scene: Scene, encoded: bytes | None) -> None:
        identity = {"bytes": fingerprint(encoded) if encoded else scene.fingerprint, "id": scene.image_id}
        sizes = {"width": scene.width, "height": scene.height, "count": len(scene.objects)}
        self.files[path] = identity | sizes | scene_fields(vars(scene))

    def write_companion(self, path: Path, *, is_in_own_folder: bool) -> None:
        content = self.provenance.to_json() | {"format": self.format, "categories": self.data.categories}
        if is_in_own_folder:
            content["folder"] = folder_digest(path.parent)
        path.write_text(json.dumps(content | {"files": self.files}, allow_nan=False) + "\n")


def saver(folder: Path, place: Callable[[Scene], str]) -> Save:
    """Into a new folder, in which `place` gives each scene's own."""

    def save(scene: Scene, name: str, encoded: bytes | None) -> str:
        path = f"{place(scene)}/{name}"
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        if encoded:
            (folder / path).write_bytes(encoded)
        return path

    return save
