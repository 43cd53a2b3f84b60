"""Signs of damage in an encoded picture, found at about the cost of copying it."""

import zlib

import numpy as np

_JPEG_END = b"\xff\xd9"
_ZERO_RUN_WORDS = 32  # of eight bytes, so a zeroed disk sector always holds a whole run
# What may follow 0xFF in a JPEG's coded data: a stuffed zero, or a restart marker.
_IN_SCAN = np.isin(np.arange(256), [0x00, *range(0xD0, 0xD8)])
_BETWEEN_SCANS = np.isin(np.arange(256), [0xC4, 0xDA, 0xDD])  # a progressive JPEG's tables and scan headers


def png_checksums_hold(encoded: bytes) -> bool:
    view, start = memoryview(encoded), 8
    while start + 12 <= len(view):
        end = start + 8 + int.from_bytes(view[start : start + 4])
        if zlib.crc32(view[start + 4 : end]).to_bytes(4) != view[end : end + 4]:
            return False
        if view[start + 4 : start + 8] == b"IEND":
            return True
        start = end + 4
    return False


def jpeg_looks_whole(encoded: bytes, scan_start: int, is_progressive: bool) -> bool:
    """JPEG has no checksum, but a cut, foreign bytes and zeroed sectors all show in its coded data.

    A whole file may fail too, for a trailer or a flat area. Only decoding tells those apart.
    """
    if not encoded.endswith(_JPEG_END):
        return False
    scan = np.frombuffer(encoded, np.uint8)[scan_start:-1]
    markers = scan[np.flatnonzero(scan[:-1] == 0xFF) + 1]
    allowed = _IN_SCAN | _BETWEEN_SCANS if is_progressive else _IN_SCAN
    runs = len(encoded) // (8 * _ZERO_RUN_WORDS)
    words = np.frombuffer(encoded, np.uint64, runs * _ZERO_RUN_WORDS).reshape(runs, _ZERO_RUN_WORDS)
    words = words[scan_start // (8 * _ZERO_RUN_WORDS) :]
    return bool(allowed[markers].all() and words[words[:, 0] == 0].any(axis=1).all())


def jpeg_has_mask(encoded: bytes) -> bool:
    """GDAL appends a mask to a JPEG, and then the length of what came before."""
    length = int.from_bytes(encoded[-4:], "little")
    return encoded[length - 2 : length] == _JPEG_END
