"""Files and addresses: reading them, and writing them so that nothing is lost."""

from slipcli.files.addresses import Address, StorageError
from slipcli.files.artefacts import format_version, read_artefact, read_json, write_artefact, write_json
from slipcli.files.claiming import claim, refuse_inputs, refuse_overwrite
from slipcli.files.locations import (
    Location,
    StrPath,
    bundled,
    file_sizes,
    local_copy,
    local_path,
    location,
    read_range,
    remove,
    sha256,
)
from slipcli.files.publishing import atomic, flush_to_disk, is_housekeeping

__all__ = [
    "Address",
    "Location",
    "StorageError",
    "StrPath",
    "atomic",
    "bundled",
    "claim",
    "file_sizes",
    "flush_to_disk",
    "format_version",
    "is_housekeeping",
    "local_copy",
    "local_path",
    "location",
    "read_artefact",
    "read_json",
    "read_range",
    "refuse_inputs",
    "refuse_overwrite",
    "remove",
    "sha256",
    "write_artefact",
    "write_json",
]
