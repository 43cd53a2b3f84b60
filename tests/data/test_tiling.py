import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from slipcli.data.opening import open_data
from slipcli.raster.windows import tile_windows
from tests.data.builders import box, coco, geotiff, noise, scenes


@given(st.integers(1, 200), st.integers(1, 200), st.integers(16, 90), st.integers(0, 12))
def test_windows_cover_the_image_and_stay_inside(width, height, tile, overlap):
    windows, covered = tile_windows(width, height, tile, overlap), np.zeros((height, width), bool)
    for x, y, across, down in windows:
        assert covered[y : y + down, x : x + across].shape == (min(tile, height), min(tile, width))
        covered[y : y + down, x : x + across] = True
    assert covered.all()
    assert len(set(windows)) == len(windows)


def test_windows_are_those_of_the_dota_devkit():
    assert [window.x for window in tile_windows(2000, 500, 1024, 200)] == [0, 824, 976]


def test_a_cut_object_is_kept_if_mostly_inside_and_is_never_background(slip, pack, source, out):
    rows = [box([43, 5, 10, 10]), box([45, 20, 10, 10]), box([60, 30, 5, 5], difficult=1), box([40, 40, 10, 5])]
    result = pack(coco(source, {"a.png": rows}, (100, 50)), "--tile", 50, "--overlap", 0).json
    left, right = (scene.objects for scene in scenes(out))
    assert dict(zip(left.ids, left.flags, strict=True)) == {0: "", 1: "cut", 3: ""}
    assert dict(zip(right.ids, right.flags, strict=True)) == {0: "cut", 1: "cut", 2: "difficult"}
    assert right.boxes.tolist() == [[0, 5, 3, 15], [0, 20, 5, 30], [10, 30, 15, 35]]
    assert [(reason[:17], count) for reason, count in result["dropped"].items()] == [("cut by every tile", 1)]
    stats = slip("data", "stats", out, "--json").json
    assert (stats["images"], stats["scenes"], stats["objects"], stats["ignored"]) == (
        2,
        1,
        3,
        {"cut": 3, "difficult": 1},
    )


def test_an_object_in_two_tiles_has_one_id_and_neighbours_stay_two(slip, pack, source, out):
    path = coco(source, {"a.png": [box([45, 5, 4, 8]), box([49, 5, 4, 8])]}, (100, 60))
    assert pack(path, "--tile", 60, "--overlap", 20).code == 0
    for tile in scenes(out):
        assert tile.objects.ids.tolist() == [0, 1]
        assert tile.objects.moved(*tile.offset).boxes.tolist() == [[45, 5, 49, 13], [49, 5, 53, 13]]
    assert slip("data", "stats", out, "--json").json["distinct_objects"] == 2
    assert open_data(out).fingerprints() == open_data(path).fingerprints() == {open_data(path)[0].scene.fingerprint}


def test_tiles_remember_their_scene_offset_and_place_on_the_map(pack, source, out):
    pixels = noise(100, 80)
    assert pack(geotiff(source / "a.tif", pixels.transpose(2, 0, 1)), "--tile", 64, "--overlap", 8).code == 0
    tiles = list(open_data(out))
    assert [tile.scene.image_id for tile in tiles] == [1, 2, 3, 4]
    last = tiles[-1].scene
    assert (last.name, last.offset, last.whole_size, last.gsd) == ("a.tif", [36, 16], [100, 80], 0.5)
    assert last.georeference == {"crs": "EPSG:32631", "transform": [0.5, 0, 500_018, 0, -0.5, 4_999_992]}
    assert np.array_equal(tiles[-1].image(), pixels[16:, 36:])


def test_an_overlap_that_does_not_fit_is_refused(pack, source):
    path = coco(source, {"a.png": []})
    assert "--overlap below --tile" in pack(path, "--tile", 32, "--overlap", 32).error
    assert "Give --tile too" in pack(path, "--overlap", 32).error
