"""What a detection job has done so far. It lies beside the first output until every image has its answer."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from slipcli.errors import SlipError
from slipcli.files import Location, read_artefact, remove, sha256, write_artefact
from slipcli.inference.index import key_of

_KIND, _OUTPUTS = "detection progress", "outputs"


class Journal:
    """Each record is named by a hash of all that it depends on, so another job finds none of them."""

    def __init__(self, output: Location | None) -> None:
        self._folder = output and output.with_name(f".{output.name}.unfinished")
        self.is_kept = output is not None

    def read(self, made_from: object) -> dict[str, Any] | None:
        if self._folder:
            with suppress(FileNotFoundError, SlipError):
                return read_artefact(self._folder / f"{key_of(made_from)}.json", _KIND)
        return None

    def write(self, made_from: object, record: dict[str, Any]) -> None:
        if self._folder:
            write_artefact(self._folder / f"{key_of(made_from)}.json", _KIND, record, indent=None)

    def note_outputs(self, job: object, paths: Sequence[Location], *, are_written: bool) -> None:
        """That these are, or are about to be, this job's unfinished outputs."""
        digests = {str(path.resolve()): sha256(path) if are_written and path.exists() else None for path in paths}
        self.write(_OUTPUTS, {"job": key_of(job), "digests": digests})

    def others(self, paths: Sequence[Location], job: object = None) -> list[Location]:
        """These files, less the unfinished outputs that nobody has changed since: of this `job`, or of any."""
        record = self.read(_OUTPUTS)
        digests = record["digests"] if record and (job is None or record["job"] == key_of(job)) else {}

        def is_unfinished(path: Location) -> bool:
            name = str(path.resolve())
            return name in digests and path.is_file() and digests[name] in (None, sha256(path))

        return [path for path in paths if not is_unfinished(path)]

    def finish(self) -> None:
        if self._folder:
            remove(self._folder)
