"""Listing the sources of a GDAL virtual raster, and refusing one that would run code or open an address."""

import re
from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from slipcli.errors import SlipError
from slipcli.raster.base import unreadable

MAX_BYTES = 64_000_000

# GDAL takes an attribute and an element of one name alike, in any case. These name no file and hold no code.
_HARMLESS = frozenset(
    """
    VRTDataset rasterXSize rasterYSize subClass SRS dataAxisToSRSAxisMapping coordinateEpoch GeoTransform GCPList
    Projection GCP Id Info Pixel Line X Y Z GCPZ BlockXSize BlockYSize OverviewList resampling MaskBand Overview
    VRTRasterBand dataType band NoDataValue HideNoDataValue ColorInterp ColorTable Entry c1 c2 c3 c4 UnitType Offset
    Scale SimpleSource ComplexSource AveragedSource NoDataFromMaskSource KernelFilteredSource Kernel normalized Size
    Coefs MaskValueThreshold RemappedValue SourceBand SourceProperties SrcRect DstRect xOff yOff xSize ySize name
    NODATA UseMaskBand ScaleOffset ScaleRatio ColorTableComponent Exponent SrcMin SrcMax DstMin DstMax Clip LUT
    PixelFunctionType SourceTransferType BufferRadius SkipNonContributingSources OpenOptions OOI key
    GDALWarpOptions WarpMemoryLimit ResampleAlg WorkingDataType Option Transformer ApproxTransformer MaxError
    BaseTransformer GenImgProjTransformer SrcGeoTransform SrcInvGeoTransform DstGeoTransform DstInvGeoTransform
    ReprojectTransformer ReprojectionTransformer SourceSRS TargetSRS Options SrcGCPTransformer GCPTransformer
    SrcTPSTransformer TPSTransformer Order Reversed Refine MinimumGcps Tolerance BandList BandMapping src dst
    SrcNoDataReal SrcNoDataImag DstNoDataReal DstNoDataImag SrcAlphaBand DstAlphaBand Cutline CutlineBlendDist
    SrcOvrLevel PansharpeningOptions Algorithm AlgorithmOptions Weights NumThreads BitDepth SpatialExtentAdjustment
    PanchroBand SpectralBand dstBand
    """.lower().split()
)
_DESCRIPTIVE = {"metadata", "description", "histograms", "categorynames", "gdalrasterattributetable"}
_DESCRIPTIVE |= {"pixelfunctionarguments"}
_SOURCES = {"sourcefilename", "sourcedataset"}
_KINDS = "sourcedrasterband|derivedrasterband|warpeddataset|warpedrasterband|pansharpened(dataset|rasterband)"
_ALLOWED_VALUES = {"subclass": f"vrt({_KINDS})", "pixelfunctiontype": r"(?!expression)\w+", "ooi": r"\w*"}
_ADDRESS = re.compile(r"://|/vsi", re.I)
_NOT_A_PLAIN_PATH = re.compile(r"://|^/+vsi|^\w{2,}:|^\s|\s$|[<\0-\x1f]", re.I)


def is_vrt(path: Path) -> bool:
    return path.suffix.lower() == ".vrt"


def vrt_sources(path: Path) -> Counter[Path]:
    """The files that it names, and how often."""
    names = Counter[Path]()
    waiting = [_parse(path)]
    while waiting:
        element = waiting.pop()
        tag = element.tag.lower() if isinstance(element.tag, str) else None  # a comment has none
        if tag in _SOURCES:
            names[_source(path, element)] += 1
        elif tag and tag not in _DESCRIPTIVE:
            if len(element) and tag in _ALLOWED_VALUES:
                raise _refusal(path, f"markup inside its {element.tag}")
            text = "".join([element.text or "", *(child.tail or "" for child in element)])
            for name, value in [(element.tag, text), *element.items()]:
                _check_setting(path, name, value)
            waiting.extend(reversed(element))
    for source in names:
        if not source.is_file():
            raise SlipError(f"{path} names the source {source}, which is missing. Restore it, or build the VRT again.")
    return names


def _parse(path: Path) -> Element:
    if path.stat().st_size > MAX_BYTES:
        raise SlipError(f"{path} is larger than {MAX_BYTES // 10**6} MB, the limit for a VRT. Split it.")
    content = path.read_bytes()
    # What GDAL's own parser might read in another way than this one.
    if re.search(rb"<!\[|\0|.<\?(?!xpacket)", content.removeprefix(b"\xef\xbb\xbf"), re.S):
        raise _refusal(path, "CDATA, a processing instruction or text that is not UTF-8")
    parser = DefusedXMLParser(target=TreeBuilder(insert_comments=True), encoding="utf-8", forbid_dtd=True)
    try:
        parser.feed(content)
        root: Element = parser.close()
    except (ParseError, DefusedXmlException) as error:
        raise unreadable(str(path), error) from None
    return root


def _check_setting(path: Path, name: str, value: str) -> None:
    if name.lower() == "pixelfunctionlanguage" and value.strip().lower() == "c":
        return
    if name.lower() not in _HARMLESS:
        raise _refusal(path, f"'{name}'")
    if _ADDRESS.search(value):
        raise _refusal(path, f"an address in its {name}")
    if not re.fullmatch(_ALLOWED_VALUES.get(name.lower(), ".*"), value.strip(), re.I | re.S):
        raise _refusal(path, f"the {name} '{value.strip()[:40]}'")


def _source(path: Path, element: Element) -> Path:
    name = element.text or ""
    flags = [value for key, value in element.items() if key.lower() == "relativetovrt"]
    if len(element) or flags not in ([], ["0"], ["1"]) or _NOT_A_PLAIN_PATH.search(name):
        raise _refusal(path, "a source that is not a plain path to a local file")
    folder = path.resolve().parent if path.is_symlink() else path.parent
    return folder / name if flags == ["1"] else Path(name)


def _refusal(path: Path, what: str) -> SlipError:
    rule = "slip reads a VRT only if it runs no code and its sources are local images"
    return SlipError(f"{path} has {what}, and {rule}. If you trust it, make it a GeoTIFF with gdal_translate.")
