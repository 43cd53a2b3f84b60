"""The fingerprints of a COCO file's images, which are hashed once however many ranks and jobs ask."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from slipcli.structures.scene import fingerprint

MIN_CACHED_BYTES = 64_000_000  # less is hashed again, which takes no longer than looking it up


def image_fingerprints(images: list[Path], owner: Path) -> list[str]:
    """Those of a large set are kept in the user's cache folder for as long as a file keeps its size and times."""
    from filelock import FileLock

    statuses = [image.stat() for image in images]
    if sum(status.st_size for status in statuses) < MIN_CACHED_BYTES:
        return list(map(fingerprint, images))
    keys = [
        f"{s.st_size} {s.st_mtime_ns} {s.st_ctime_ns} {image.absolute()}"
        for s, image in zip(statuses, images, strict=True)
    ]
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "slip" / "fingerprints"
    path = folder / f"{hashlib.sha256(bytes(owner.resolve())).hexdigest()[:16]}.json"
    with suppress(OSError):  # a cache that cannot be written only costs time
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):  # other ranks wait here, and then find the result
            known = _read(path)
            found = {key: known.get(key) or fingerprint(image) for key, image in zip(keys, images, strict=True)}
            if found != known:
                path.write_text(json.dumps(found))
            return [found[key] for key in keys]
    return list(map(fingerprint, images))


def _read(path: Path) -> dict[str, str]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
