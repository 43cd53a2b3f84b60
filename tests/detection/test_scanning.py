import numpy as np
import pytest
import rasterio
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from slipcli.data.opening import open_data
from slipcli.errors import SlipError
from slipcli.inference.answering import PromptEmbeddings, answer, find_objects
from slipcli.inference.sliding_window import SlidingWindow
from slipcli.inference.tiles import TileRegions
from slipcli.raster.memory import as_raster
from slipcli.structures.detections import Detections
from slipcli.structures.seams import merge_tiles
from slipcli.workflows.detecting import detect
from slipcli.workflows.packing import pack

SMALL_TILES = {"tile": 128, "overlap": 48}


def painted(boxes, width=400, height=300):
    pixels = np.full((height, width, 3), 40, np.uint8)
    for left, top, right, bottom in boxes:
        pixels[top:bottom, left:right] = 215
    return pixels


def boxes_in(image, model, prompts="Plane", **options):
    return sorted(detect(image, model=model, prompts=prompts, **{"scale": 1} | options).images[0].boxes.tolist())


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.tuples(*[st.integers(0, 150)] * 2), st.tuples(*[st.integers(4, 150)] * 2), st.sampled_from(["Plane", ()]))
def test_one_plane_stays_one_wherever_seams_cut_it(spotter, corner, size, prompts):
    plane = [*corner, corner[0] + size[0], corner[1] + size[1]]
    assert boxes_in(painted([plane]), spotter, prompts, **SMALL_TILES) == [plane]


@pytest.mark.parametrize("batch_size", [1, 5])
def test_adjacent_cars_stay_apart(spotter, batch_size):
    cars = [[x, y, x + 7, y + 16] for x in range(0, 392, 8) for y in range(0, 284, 17)]
    assert boxes_in(painted(cars), spotter, batch_size=batch_size, **SMALL_TILES) == cars
    assert max(map(len, spotter.batches)) == batch_size


def test_overlapping_neighbours_do_not_chain_across_a_seam():
    """Moored ships at an angle: the second tile's view of the first ship also fits the second ship."""
    boxes = np.array([[70, 0, 100, 30], [81, 0, 111, 30], [73, 0, 103, 30], [81, 0, 111, 30]], float)
    found = Detections(boxes, np.array([0.9, 0.8, 0.7, 0.6]), np.zeros(4, int), np.array([0, 0, 1, 1]))
    merged, _ = merge_tiles(found, np.array([[0, 0, 128, 128], [60, 0, 188, 128]], float))
    assert merged.boxes.tolist() == boxes[:2].tolist()


def test_a_box_left_to_a_neighbour_still_suppresses_its_loose_copy(detector):
    plane = detector.embed_prompts(["Plane"])
    boxes, embeddings = np.array([[90.0, 0, 120, 30], [75, 0, 120, 30]]), np.concatenate([plane, 0.9 * plane])
    counts = [
        len(
            answer(
                [TileRegions(np.array([0.0, 0, 128, 128]), boxes, embeddings, is_own)],
                PromptEmbeddings(detector, ["Plane"]),
            )
        )
        for is_own in np.array([[True, True], [False, True]])
    ]
    assert counts == [1, 0]


def test_find_objects_gives_each_object_its_category(spotter):
    with as_raster(painted([[10, 10, 40, 30], [1000, 20, 1100, 90]], width=2000)) as raster:
        objects = find_objects(spotter, SlidingWindow(spotter).scan(raster, 1))
    assert sorted(objects.boxes.tolist()) == [[10, 10, 40, 30], [1000, 20, 1100, 90]]
    assert objects.categories.tolist() == ["Plane", "Plane"]


@pytest.mark.parametrize(
    ("model_gsd", "options", "scale"),
    [(2.0, {}, 0.25), (2.0, {"gsd": 4.0}, 2), (2.0, {"scale": 0.1}, 0.1)],
)
def test_input_is_scaled_as_in_training_and_boxes_come_back(spotter, geotiff, model_gsd, options, scale):
    spotter.scale, spotter.gsd = 0.5, model_gsd
    path = geotiff(painted([[80, 40, 200, 160]], height=320), gsd=0.5)
    assert boxes_in(path, spotter, **{"scale": None} | options) == [pytest.approx([80, 40, 200, 160], abs=1)]
    assert spotter.batches == [[(320 * scale, 400 * scale)]]


def test_nodata_is_skipped_and_holds_no_detections(detector, spotter, geotiff):
    pixels = painted([[300, 100, 340, 140]])
    pixels[:, :200] = 255
    path = geotiff(pixels, nodata=255)
    assert boxes_in(path, spotter, **SMALL_TILES) == [[300, 100, 340, 140]]
    assert len(spotter.batches) == 4 * 4  # of five columns of tiles, the first is all nodata
    anywhere = np.array(boxes_in(path, detector, min_score=0))
    assert len(anywhere)
    assert (anywhere[:, 0] + anywhere[:, 2] >= 2 * 199).all()
    assert boxes_in(geotiff(np.zeros((64, 64), np.uint8), "empty.tif", nodata=0), detector, (), min_score=0) == []


@pytest.mark.parametrize(("bands", "kind"), [(1, np.uint16), (4, np.uint16), (4, np.float32)])
def test_deep_rasters_are_stretched_as_in_packing(detector, geotiff, tmp_path, bands, kind):
    pixels = np.random.default_rng(0).uniform(300, 2047, (96, 96, bands)).astype(kind)
    if kind is np.float32:
        pixels[50, 50] = np.nan
    (tmp_path / "images").mkdir()
    path = geotiff(pixels, "images/deep.tif")
    pack(path.parent, tmp_path / "packed")
    packed = np.asarray(open_data(tmp_path / "packed")[0].image())
    direct, via_shard = (detect(image, model=detector, min_score=0, scale=1).images[0] for image in (path, packed))
    assert len(direct)
    assert list(direct) == list(via_shard)


def test_a_raster_too_large_for_pillow_is_read_by_windows(spotter, tmp_path):
    profile = {"tiled": True, "sparse_ok": True, "nodata": 0, "transform": rasterio.Affine.scale(2)}
    with rasterio.open(tmp_path / "large.tif", "w", "GTiff", 14_000, 14_000, 1, dtype="uint8", **profile) as file:
        file.write(painted([[100, 100, 200, 200]])[None, ..., 0], window=((13_000, 13_300), (13_000, 13_400)))
    assert boxes_in(tmp_path / "large.tif", spotter) == [[13_100, 13_100, 13_200, 13_200]]
    assert len(spotter.batches) <= 4


def test_an_exif_rotation_is_named(spotter, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(painted([[16, 32, 64, 48]])).save(tmp_path / "turned.jpg", exif=exif)
    with pytest.raises(SlipError, match="EXIF rotation"):
        boxes_in(tmp_path / "turned.jpg", spotter)
    assert boxes_in(tmp_path / "turned.jpg", spotter, ignore_exif=True) == [[16, 32, 64, 48]]
