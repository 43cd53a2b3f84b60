"""Signs of damage in an encoded picture, found at about the cost of copying it."""

import zlib
from contextlib import closing

import numpy as np

from slipcli.errors import SlipError
from slipcli.raster.base import unreadable

_JPEG_END = b"\xff\xd9"
_ZERO_RUN_BYTES = 256  # so a zeroed disk sector always holds a whole run
_SPARE_BYTES = 16
# What may follow 0xFF in a JPEG's coded data: a stuffed zero, or a restart marker.
_IN_SCAN = np.isin(np.arange(256), [0x00, *range(0xD0, 0xD8)])
_BETWEEN_SCANS = np.isin(np.arange(256), [0xC4, 0xDA, 0xDD])  # a progressive JPEG's tables and scan headers


def check_png(encoded: bytes, name: str) -> None:
    if not _checksums_hold(encoded):
        raise unreadable(name, "it is cut short, or a checksum in it fails")


def check_jpeg(encoded: bytes, name: str, scan_start: int, *, is_progressive: bool, thorough: bool) -> None:
    """JPEG has no checksum, but a cut, foreign bytes and zeroed sectors all leave signs in its coded data.

    So do a trailer and a flat area. Decoding tells them apart, and is otherwise only done if `thorough`.
    """
    has_odd_markers = _has_odd_markers(encoded, scan_start, is_progressive)
    has_zero_run = _has_zero_run(encoded, scan_start)
    if thorough or has_odd_markers or has_zero_run:
        _decode_strictly(encoded, name)
    if has_odd_markers or not has_zero_run:
        return
    # Zeros may decode as more blocks than they replaced. The picture then ends before its data does.
    shortened = encoded.removesuffix(_JPEG_END).rstrip(b"\0")[:-_SPARE_BYTES] + _JPEG_END
    try:
        _decode_strictly(shortened, name)
    except SlipError:
        return
    raise unreadable(name, "part of it has been overwritten with zeros")


def jpeg_has_mask(encoded: bytes) -> bool:
    """GDAL appends a mask to a JPEG, and then the length of what came before."""
    length = int.from_bytes(encoded[-4:], "little")
    return encoded[length - 2 : length] == _JPEG_END


def _checksums_hold(encoded: bytes) -> bool:
    view, start = memoryview(encoded), 8
    while start + 12 <= len(view):
        end = start + 8 + int.from_bytes(view[start : start + 4])
        if zlib.crc32(view[start + 4 : end]).to_bytes(4) != view[end : end + 4]:
            return False
        if encoded[start + 4 : start + 8] == b"IEND":
            return True
        start = end + 4
    return False


def _has_odd_markers(encoded: bytes, scan_start: int, is_progressive: bool) -> bool:
    scan = np.frombuffer(encoded, np.uint8)[scan_start:-1]
    markers = scan[1:][np.flatnonzero(scan[:-1] == 0xFF)]
    allowed = _IN_SCAN | _BETWEEN_SCANS if is_progressive else _IN_SCAN
    return not encoded.endswith(_JPEG_END) or not allowed[markers].all()


def _has_zero_run(encoded: bytes, scan_start: int) -> bool:
    runs = len(encoded) // _ZERO_RUN_BYTES
    words = np.frombuffer(encoded, np.uint64, runs * _ZERO_RUN_BYTES // 8).reshape(runs, _ZERO_RUN_BYTES // 8)
    in_scan = words[scan_start // _ZERO_RUN_BYTES :]
    return not in_scan[in_scan[:, 0] == 0].any(axis=1).all()


def _decode_strictly(encoded: bytes, name: str) -> None:
    """Through GDAL, as Pillow paints over what libjpeg only warns of."""
    from slipcli.raster.gdal_opening import open_bytes

    with closing(open_bytes(encoded, name, "jpg", {})) as raster:
        raster.check_intact()
