"""The first look, with a detector that sees bright patches: so a full scan's answer is known to be right."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import slipcli
from slipcli.files import write_json
from slipcli.inference import glance, glance_trial
from slipcli.structures.boxes import touching_pairs


def ground(boxes, size=(1500, 2100)):
    pixels = np.zeros((*size, 3), np.uint8)
    for left, top, right, bottom in boxes:
        pixels[top:bottom, left:right] = 255
    return pixels


def knowing(detector, **changes):
    detector.config = detector.config.model_copy(update=changes)
    return detector


def found(pixels, detector, prompts="Plane", **options):
    detector.batches.clear()
    findings = slipcli.detect(pixels, model=detector, prompts=prompts, scale=1, **options)
    work = sum(height * width for batch in detector.batches for height, width in batch)
    return sorted(findings.images[0].boxes.tolist()), work, findings.notes


@pytest.mark.parametrize("seed", range(4))
def test_it_finds_what_a_full_scan_does_with_half_the_work(spotter, seed):
    """At the raster's edges and corners, and across seams."""
    random = np.random.default_rng(seed)
    cells = random.permutation([(x, y) for x in range(0, 2100, 100) for y in range(0, 1500, 100)])[:14]
    boxes = np.hstack([cells + random.integers(0, 30, cells.shape), cells + random.integers(60, 98, cells.shape)])
    pixels = ground([*boxes, (0, 0, 40, 40), (2060, 1470, 2100, 1500)])
    quick, work, notes = found(pixels, knowing(spotter, seen_at_a_glance=("Plane",)))
    full, full_work, no_notes = found(pixels, spotter, full_scan=True)
    assert quick == full and len(full) >= 14 and work < full_work / 2
    assert "spared" in notes[0] and not no_notes


def test_crowded_ground_is_scanned_whole_and_empty_ground_not_at_all(spotter):
    spotter = knowing(spotter, seen_at_a_glance=("Plane",))
    crowd = [(x, y, x + 50, y + 50) for x in range(0, 2100, 70) for y in range(0, 1430, 70)]
    assert found(ground(crowd), spotter)[0] == sorted(map(list, crowd))
    (nothing, work, _), (_, full_work, _) = found(ground([]), spotter), found(ground([]), spotter, full_scan=True)
    assert not nothing and work == pytest.approx(full_work / 4, rel=0.01)


@pytest.mark.parametrize(
    "options", [{"prompts": ["Plane", "Ship"]}, {"prompts": []}, {"min_score": 0.05}, {"index": 1}]
)
def test_what_it_could_miss_is_scanned_in_full(spotter, options, tmp_path):
    Image.fromarray(ground([(701, 301, 702, 302)])).save(tmp_path / "speck.png")  # gone at half size
    options = {"index": tmp_path / "index"} if "index" in options else options
    spotter = knowing(spotter, seen_at_a_glance=("Plane",))
    assert not found(tmp_path / "speck.png", spotter)[0]
    assert [701, 301, 702, 302] in found(tmp_path / "speck.png", spotter, **options)[0]


@given(st.lists(st.tuples(st.integers(1, 700), st.integers(1, 700)), max_size=30))
def test_packed_patches_lie_on_the_canvas_and_apart(sizes):
    sizes = np.array(sizes, np.int64).reshape(-1, 2)
    places, canvas = glance._packed(sizes)
    assert (places % glance.CELL == 0).all() and (places + sizes <= canvas).all()
    assert not len(touching_pairs(np.hstack([places, places + sizes]).astype(float))[0])


@pytest.mark.parametrize(
    ("count", "specks", "usual_size", "seen"),
    [(100, 0, 50, True), (100, 1, 50, False), (99, 0, 50, False), (100, 0, 20, False)],
)
def test_a_category_qualifies_only_if_it_is_large_and_many_are_all_seen(
    spotter, tmp_path, count, specks, usual_size, seen
):
    boxes = [(x, y, x + 50, y + 50) for x in range(0, 700, 70) for y in range(0, 700, 70)][:count]
    boxes += [(801, 801, 802, 802)] * specks
    Image.fromarray(ground(boxes, (900, 900))).save(tmp_path / "scene.png")
    coco = {
        "images": [{"id": 1, "file_name": "scene.png", "width": 900, "height": 900}],
        "categories": [{"id": 1, "name": "Plane"}],
        "annotations": [
            {"id": n, "image_id": 1, "category_id": 1, "bbox": [x, y, right - x, bottom - y]}
            for n, (x, y, right, bottom) in enumerate(boxes)
        ],
    }
    write_json(tmp_path / "scene.json", coco)
    spotter = knowing(spotter, object_sizes={"Plane": (10, usual_size, 90)})
    sources = [(slipcli.open_data(tmp_path / "scene.json"), lambda _: 1)]
    assert glance_trial.seen_at_a_glance(spotter, sources) == ("Plane",) * seen
