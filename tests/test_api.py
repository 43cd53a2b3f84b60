"""What `import slipcli` offers, and the page that describes it."""

import ast
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
import torch
from PIL import Image

import slipcli
from tests.test_docs import ROOT, blocks

PAGE = ROOT / "docs/python.md"


def test_importing_loads_nothing_heavy():
    probe = "import sys, slipcli; slipcli.SlipError, slipcli.__version__; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True, check=True).stdout.split()
    assert not {"torch", "numpy", "pydantic"} & set(loaded)


def test_every_name_is_typed_documented_and_there():
    statements = ast.walk(ast.parse(Path(slipcli.__file__).read_text("utf-8")))
    typed = {own.asname for own in statements if isinstance(own, ast.alias) and own.asname}
    assert typed == set(slipcli.__all__) <= set(re.findall(r"`(\w+)`", PAGE.read_text("utf-8")))
    assert [name for name in typed if not getattr(slipcli, name).__doc__] == []


def test_only_the_command_line_spells_its_options():
    """Other layers call `option`. A whole command in backticks is the same to every caller."""
    spelled = []
    for path in (ROOT / "slipcli").rglob("*.py"):
        if path.parent.name != "cli" and path.name != "errors.py":
            for node in ast.walk(ast.parse(path.read_text("utf-8"))):
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    prose = re.sub(r"`[^`]*(`|$)", "", node.value)
                    spelled += [(path.name, word) for word in re.findall(r" (--[a-z][\w-]*|-o)\b", prose)]
    assert spelled == []


def test_errors_speak_the_callers_language(slip, detector_folder, rendered, tmp_path):
    (taken := tmp_path / "found.csv").touch()
    assert "pass --force" in slip("detect", rendered / "images", "--model", detector_folder, "-o", taken).error
    with pytest.raises(slipcli.SlipError, match="pass `force=True`"):
        slipcli.detect(rendered / "images", model=detector_folder, output=taken)


def test_every_kind_of_image_gives_the_same_detections(detector_folder, rendered):
    path, model = next((rendered / "images").iterdir()), slipcli.Detector.load(detector_folder)
    pixels = np.array(Image.open(path))
    tensor = torch.from_numpy(pixels).permute(2, 0, 1)
    images = [path, Image.open(path), pixels, tensor, tensor / 255]
    found = slipcli.detect(images, model=model, prompts="Ship", min_score=0, scale=1).images
    assert len(found[0])
    assert all(list(own) == list(found[0]) for own in found)
    assert len(slipcli.detect(torch.stack([tensor] * 2), model=model, scale=1).images) == 2
    assert found[0]._repr_png_().startswith(b"\x89PNG")

    (plain,), (of_floats,) = model(tensor[None]), model([tensor / 255])
    torch.testing.assert_close(plain, of_floats, atol=1e-3, rtol=1e-3)


def test_the_examples_run(detector_folder, teacher_folder, rendered, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(detector_folder, "runs/demo/detector")
    shutil.copytree(teacher_folder, "runs/demo/teacher")
    for name, split in (("seed", "train"), ("val", "val")):
        slipcli.pack(rendered / f"{split}.json", f"runs/demo/data/{name}")
    pixels = np.moveaxis(np.array(Image.open(next((rendered / "images").iterdir()))), 2, 0)
    place = {"crs": "EPSG:32631", "transform": rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 5_000_000)}
    with rasterio.open("harbour.tif", "w", "GTiff", 192, 192, 3, dtype="uint8", **place) as raster:
        raster.write(pixels)
    names = {}
    exec("\n".join(blocks(PAGE, "python")), names)
    assert len(names["table"]) == len(names["tracked"]) == sum(names["findings"].counts.values())
    assert names["run"].finished
