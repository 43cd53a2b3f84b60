import os
import shutil

import numpy as np
import pytest

from slipcli.detector.model import Detector
from slipcli.workflows.detecting import detect


@pytest.fixture
def image(geotiff):
    return geotiff(np.random.default_rng(0).integers(300, 2047, (160, 200, 4), np.uint16))


@pytest.fixture
def ask(image, detector, tmp_path):
    def run(prompts="Plane", **options):
        usual = {"model": detector, "index": tmp_path / "index", "scale": 1, "tile": 128, "overlap": 32, "min_score": 0}
        return detect(image, prompts=prompts, **usual | options).images[0]

    return run


@pytest.mark.parametrize("prompts", [["Ship", "Plane + Jet"], ()])
def test_new_prompts_are_answered_without_the_image_model(ask, detector, monkeypatch, prompts):
    expected = ask(prompts, index=None)
    assert not ask().from_index
    monkeypatch.setattr(detector, "regions", None)
    again = ask(prompts)
    assert again.from_index
    assert len(again)
    assert list(again) == list(expected)


def test_a_changed_image_is_scanned_again(ask, image):
    before, status, content = ask(), image.stat(), bytearray(image.read_bytes())
    content[100_000:150_000] = bytes(50_000)
    image.write_bytes(content)
    os.utime(image, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert list(ask()) == list(ask(index=None)) != list(before)


def test_another_models_index_is_not_used(ask, detector_folder, tmp_path):
    ask()
    other = Detector.load(detector_folder, "cpu")
    other.head.embedding.bias.data += 1
    other.save(shutil.copytree(detector_folder, tmp_path / "other"))
    assert not ask(model=tmp_path / "other").from_index


@pytest.mark.parametrize("options", [{"tile": 160}, {"scale": 0.5}, {"bands": [3, 2, 1]}, {"nodata": 300}])
def test_other_settings_get_their_own_entry(ask, options):
    ask()
    assert [ask(**options).from_index, ask(**options).from_index, ask().from_index] == [False, True, True]


@pytest.mark.parametrize("name", ["regions.npy", "scene.json"])
def test_a_damaged_entry_is_made_again(ask, tmp_path, name):
    expected = list(ask())
    (path,) = (tmp_path / "index").glob(f"*/{name}")
    path.write_bytes(path.read_bytes()[:-9])
    assert list(ask()) == expected
    assert ask().from_index


def test_another_number_of_poses_is_scanned_anew(ask):
    plain, averaged = ask(), ask(poses=2)
    assert not averaged.from_index
    assert plain.scores.tolist() != averaged.scores.tolist()
