"""Telling an image's format by its first bytes, so that no file can pose as one and point at others or at URLs."""

from slipcli.raster.base import unreadable

HEADER_BYTES = 32
DRIVERS = {
    "tif": "GTiff",
    "jp2": "JP2OpenJPEG",
    "png": "PNG",
    "jpg": "JPEG",
    "bmp": "BMP",
    "webp": "WEBP",
    "vrt": "VRT",
}

_SIGNATURES = {
    "jpg": (b"\xff\xd8\xff",),
    "png": (b"\x89PNG",),
    "tif": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "bmp": (b"BM",),
    "webp": (b"RIFF",),
    "jp2": (b"\0\0\0\x0cjP", b"\xff\x4f\xff\x51"),
}


def format_of(header: bytes, name: str) -> str:
    """The usual extension. A VRT is not told by its content: it must be a file that is named as one."""
    for extension, signatures in _SIGNATURES.items():
        if header.startswith(signatures):
            return extension
    raise unreadable(name, "it is not a JPEG, PNG, TIFF, BMP, WebP or JPEG 2000 file, nor a local .vrt")
