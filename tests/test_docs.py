"""The commands, settings and links in the docs are those of the product."""

import re
import shlex
import shutil
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
import rasterio
import typer
from PIL import Image, ImageDraw

from slipcli.cli.main import app
from slipcli.detector.train.recipe import DetectorRecipe
from slipcli.settings import Settings
from slipcli.teacher.recipe import TeacherRecipe
from tests.review.reviewer import answer_in_place_of_a_person
from tests.tiny import teacher_recipe

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.replace("\\\n", " ").splitlines()]
    found = (re.search(r"(?:^|/)slip (.*)|-m slipcli (.*)", line) for line in lines)
    return [shlex.split(match[1] or match[2], comments=True) for match in found if match]


@pytest.mark.parametrize("words", [words for page in PAGES for words in commands(page)], ids=" ".join)
def test_a_documented_command_parses(words):
    command, words = typer.main.get_command(app), list(words)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    given = command.make_context(command.name, words).params
    if "/" in given.get("recipe", ""):
        kind = TeacherRecipe if command.name == "tune" else DetectorRecipe
        kind.from_recipe(given["recipe"], given["overrides"] or ())


def test_every_setting_is_documented():
    def keys(section, prefix=""):
        for name, field in section.model_fields.items():
            kinds = (field.annotation, *get_args(field.annotation))
            inner = [kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Settings)]
            if inner and name != "custom":
                yield from keys(inner[0], f"{prefix}{name}.N." if name == "sources" else f"{prefix}{name}.")
            else:
                yield prefix + name

    page = (ROOT / "docs/recipes.md").read_text("utf-8")
    assert [key for kind in (TeacherRecipe, DetectorRecipe) for key in keys(kind) if f"`{key}`" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_walk_through_runs(slip, detector_folder, tmp_path, monkeypatch):
    """Every command of the page, on drawn tanks, with short runs of tiny models."""
    page = ROOT / "docs/own-data.md"
    monkeypatch.chdir(tmp_path)
    for name, text in zip(("classes", "tanks", "detector", "teacher"), blocks(page, "yaml"), strict=True):
        Path(f"{name}.yaml").write_text(text + ("schedule: {steps: 2}" if name == "detector" else ""))
    Path("own").mkdir()
    teacher_recipe(Path("own/teacher"), "replaced")
    shutil.copytree(detector_folder, "runs/simd/detector")
    draw_tanks(Path("boxes"), 160)
    place = {"crs": "EPSG:32631", "transform": rasterio.Affine(0.5, 0, 500_000, 0, -0.5, 5_000_000)}
    with rasterio.open("refinery.tif", "w", "GTiff", 96, 96, 3, dtype="uint8", **place) as raster:
        raster.write(np.moveaxis(np.array(Image.open("boxes/images/0.png")), 2, 0))

    def roof(image_name, _):
        return {"Roof": ["Fixed roof", "Floating roof"][int(Path(image_name).stem) % 2]}

    answer_in_place_of_a_person(monkeypatch, roof)
    for words in commands(page):
        outcome = slip(*words)
        assert outcome.code == 0, outcome.stderr
    assert Path("floating.gpkg").exists()


def draw_tanks(folder, count):
    for part in ("images", "labels"):
        (folder / part).mkdir(parents=True)
    (folder / "classes.txt").write_text("tank")
    for number in range(count):
        ground = np.random.default_rng(number).integers(60, 140, (6, 6, 3), np.uint8)
        image = Image.fromarray(ground).resize((96, 96))
        ImageDraw.Draw(image).ellipse((24, 24, 72, 72), ["white", "grey"][number % 2])
        image.save(folder / f"images/{number}.png")
        (folder / f"labels/{number}.txt").write_text("0 0.5 0.5 0.5 0.5\n")
