import numpy as np
from PIL import Image, ImageColor

from slipcli.outputs.drawing import colour
from tests.data.builders import box, coco


def test_stats_count_categories_and_values(slip, pack, source, out):
    bomber = box([1, 1, 5, 5], attributes={"Purpose": "Bomber"})
    path = coco(
        source, {"a.jpg": [bomber, box([9, 9, 5, 5], difficult=1)], "b.jpg": [bomber, box([1, 1, 5, 5], "[red]x")]}
    )
    assert pack(path).code == 0
    stats = slip("data", "stats", out, "--json").json
    assert stats == slip("data", "stats", path, "--json").json
    assert (stats["images"], stats["objects"], stats["categories"]) == (2, 4, {"Plane": 3, "[red]x": 1})
    assert stats["rows"]["Plane"] == {"images": 2, "objects": 3, "with_attributes": 2}
    assert stats["attributes"] == {"Plane": {"Purpose": {"Bomber": 2}}}
    text = slip("data", "stats", out).stdout
    assert "Bomber (2)" in text
    assert "[red]x" in text


def test_the_contact_sheet_draws_a_box_where_its_object_is(slip, source, tmp_path):
    path = coco(source, {"empty.png": [], "a.png": [box([20, 30, 40, 20])]})
    sheet = tmp_path / "sheet.png"
    assert slip("data", "show", path, "-o", sheet, "--count", 1, "--json").json["images"] == ["a.png"]
    with Image.open(sheet) as page:
        scale = page.width / 100
        rows, columns = np.nonzero((np.asarray(page)[: round(79 * scale)] == ImageColor.getrgb(colour(0))).all(axis=2))
    assert np.round(np.array([columns.min(), columns.max(), rows.max()]) / scale).tolist() == [20, 60, 50]
    assert "--force" in slip("data", "show", path, "-o", sheet).error
