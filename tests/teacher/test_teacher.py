import json
import math
from random import Random

import numpy as np
import open_clip
import pytest
import torch
import yaml
from PIL import Image, ImageDraw
from safetensors.torch import load_file
from sklearn.metrics import accuracy_score, balanced_accuracy_score

from slipcli.data.opening import open_data
from slipcli.errors import SlipError
from slipcli.teacher.crops import CropSettings
from slipcli.teacher.embedding import embed_objects
from slipcli.teacher.model import Teacher
from slipcli.teacher.objective import TeacherObjective
from slipcli.teacher.pretrained import architecture_of, load_clip
from slipcli.teacher.recipe import BaseClip, Lora
from slipcli.training.recipe import SourceSettings
from slipcli.training.sources import dictionary_for, open_sources
from slipcli.vocabulary.dictionary import NONE
from slipcli.vocabulary.dictionary_file import load_dictionary
from slipcli.workflows.packing import pack
from slipcli.workflows.tuning import evaluate_teacher, tune_teacher
from tests.tiny import SMALL_CLIP, teacher_recipe


@pytest.fixture
def base(tmp_path):
    """A plain open_clip checkpoint, saved as RemoteCLIP's is."""
    vision = SMALL_CLIP["vision_cfg"] | {"image_size": 32}
    model = open_clip.CLIP(**SMALL_CLIP | {"vision_cfg": vision})
    torch.save(model.state_dict(), tmp_path / "clip.pt")
    return model, {"custom": SMALL_CLIP, "weights": str(tmp_path / "clip.pt")}


def test_lora_starts_as_the_base_model(base, teacher_folder):
    model, settings = base
    teacher = Teacher(Teacher.read_config(teacher_folder), load_clip(BaseClip(**settings), 32))
    TeacherObjective(teacher, Lora(), train_all=False)
    crops = torch.randint(256, (2, 32, 32, 3), dtype=torch.uint8)
    wanted = model.encode_image(teacher.normalised(crops).permute(0, 3, 1, 2), normalize=True)
    for given in (crops, crops / 255):
        torch.testing.assert_close(teacher(given.permute(0, 3, 1, 2)), wanted)


def test_one_step_moves_q_k_v_of_both_towers_the_temperature_and_nothing_else(slip, base, tmp_path, rendered):
    recipe = teacher_recipe(tmp_path / "recipe.yaml", rendered / "train.json", model=base[1])
    assert slip("teacher", "tune", recipe, "-o", tmp_path / "run", "--stop-after", 1).code == 0
    before, after = (
        load_clip(BaseClip(**base[1]), 32).state_dict(),
        Teacher.load(tmp_path / "run", "cpu").clip.state_dict(),
    )
    fused = [f"{tower}.transformer.resblocks.{n}.attn.in_proj_weight" for tower in ("visual", "text") for n in (0, 1)]
    assert {name for name in before if not torch.equal(before[name], after[name])} == {"logit_scale", *fused}
    assert all(part.abs().max() > 1e-5 for name in fused for part in (after[name] - before[name]).chunk(3))


def test_a_resumed_teacher_is_the_one_that_was_validated(slip, tmp_path, rendered):
    recipe = teacher_recipe(
        tmp_path / "r.yaml", rendered / "train.json", validation={"data": str(rendered / "val.json")}
    )
    assert not slip("teacher", "tune", recipe, "-o", tmp_path / "resumed", "--stop-after", 2, "--json").json["finished"]
    results = [slip("teacher", "tune", recipe, "-o", tmp_path / name, "--json").json for name in ("resumed", "whole")]
    assert Teacher.load(tmp_path / "resumed").identity == Teacher.load(tmp_path / "whole").identity
    scored = slip("teacher", "eval", "--teacher", tmp_path / "resumed", "--data", rendered / "val.json", "--json").json
    assert scored["mean"] == pytest.approx(results[0]["validation"])


@pytest.mark.filterwarnings("ignore:y_pred contains classes")
def test_accuracy_equals_scikit_learns_on_plain_open_clip(slip, teacher_folder, rendered):
    teacher, data = Teacher.load(teacher_folder, "cpu"), open_data(rendered / "val.json")
    report = slip("teacher", "eval", "--teacher", teacher_folder, "--data", data.path, "--json").json
    crops = np.concatenate(
        [teacher.crop.cut(own.image(), own.scene.objects.boxes, own.scene.objects.corners) for own in data]
    )
    objects = [description for sample in data for description in sample.scene.objects.descriptions()]
    assert len(report["rows"]) == 11
    for row in report["rows"]:
        values = teacher.dictionary.categories[row["category"]][row["dimension"]]
        texts = open_clip.tokenize([f"{row['category']} + {value}" for value in values])
        choices = (teacher.embed(crops) @ teacher.clip.encode_text(texts, normalize=True).detach().numpy().T).argmax(1)
        pairs = [
            (truth, values[choice])
            for own, choice in zip(objects, choices, strict=True)
            if own.category == row["category"] and (truth := dict(own.attributes).get(row["dimension"]))
        ]
        assert row["accuracy"] == pytest.approx(accuracy_score(*zip(*pairs, strict=True)))
        assert row["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(*zip(*pairs, strict=True)))
    assert "flatter" in slip("teacher", "eval", "--teacher", teacher_folder, "--data", rendered / "train.json").stdout


def test_batching_across_images_keeps_each_objects_embedding(teacher_folder, rendered):
    teacher, data = Teacher.load(teacher_folder), open_data(rendered / "train.json")
    readings = list(embed_objects(teacher, data, range(len(data))))
    assert len(readings) == len(data)
    for sample, objects, rows, _, embeddings in readings:
        np.testing.assert_allclose(
            embeddings,
            teacher.embed(teacher.crop.cut(sample.image(), objects.boxes[rows], objects.corners[rows])),
            atol=1e-5,
        )


def test_a_crop_keeps_both_ends_of_a_ship():
    pixels = np.zeros((100, 300, 3), np.uint8)
    pixels[0:20, 50:250] = 255
    image, box, crop = Image.fromarray(pixels), np.array([50.0, 0, 250, 20]), CropSettings(size=48, context=0.2)
    assert Image.fromarray(crop.cut(image, box[None])[0] // 128).getbbox() == (4, 22, 44, 26)
    turned = crop.cut_at_random(image, box, 0, 90, Random(0))
    assert turned.point(lambda level: level // 128).getbbox() == (22, 4, 26, 44)


def test_weights_that_do_not_load_are_an_error(tmp_path):
    torch.save({"visual.proj": torch.zeros(32, 16)}, tmp_path / "partial.pt")
    for name in ("partial.pt", "absent.pt"):
        with pytest.raises(SlipError, match=name):
            load_clip(BaseClip(custom=SMALL_CLIP, weights=str(tmp_path / name)), 32)


def test_the_activation_follows_the_weights():
    assert architecture_of(BaseClip(name="ViT-B-32", weights="openai")).quick_gelu
    assert not architecture_of(BaseClip(name="ViT-B-32", weights="laion2b_s34b_b79k")).quick_gelu


def test_a_run_does_not_resume_on_other_base_weights(slip, base, tmp_path, rendered):
    tune = ("teacher", "tune", teacher_recipe(tmp_path / "r.yaml", rendered / "train.json", model=base[1]))
    assert slip(*tune, "-o", tmp_path / "run", "--stop-after", 1).code == 0
    torch.save({name: own + 1 for name, own in base[0].state_dict().items()}, tmp_path / "clip.pt")
    assert "its weights" in slip(*tune, "-o", tmp_path / "run").error


def test_with_all_poses_no_flip_or_turn_changes_an_embedding(teacher_folder):
    teacher = Teacher.load(teacher_folder)
    crops = np.random.default_rng(0).integers(256, size=(2, 32, 32, 3), dtype=np.uint8)
    posed = [crops[:, ::-1].copy(), np.rot90(crops, axes=(1, 2)).copy()]
    assert not np.allclose(teacher.embed(posed[0]), teacher.embed(crops), atol=1e-5)
    teacher.crop = CropSettings(size=32, poses=8)
    for other in posed:
        np.testing.assert_allclose(teacher.embed(other), teacher.embed(crops), atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(teacher.embed(crops), axis=1), 1, rtol=1e-5)


def test_an_object_in_two_tiles_is_scored_once(slip, teacher_folder, rendered, tmp_path):
    assert slip("data", "pack", rendered / "val.json", "--tile", 120, "--overlap", 112, "-o", tmp_path / "t").code == 0
    whole, tiled = (
        slip("teacher", "eval", "--teacher", teacher_folder, "--data", data, "--json").json["rows"]
        for data in (rendered / "val.json", tmp_path / "t")
    )
    assert [row["objects"] for row in tiled] == [row["objects"] for row in whole]


def test_a_run_does_not_replace_the_weights_that_it_starts_from(slip, teacher_folder, tmp_path, rendered):
    model = {"custom": SMALL_CLIP, "weights": str(teacher_folder / "weights.safetensors")}
    recipe = teacher_recipe(tmp_path / "r.yaml", rendered / "train.json", model=model)
    assert "this run reads" in slip("teacher", "tune", recipe, "-o", teacher_folder, "--force").error


def with_annotations(rendered, folder, edit):
    coco = json.loads((rendered / "train.json").read_text())
    names = {category["id"]: category["name"] for category in coco["categories"]}
    for annotation in coco["annotations"]:
        edit(names[annotation["category_id"]], annotation)
    (folder / "images").symlink_to(rendered / "images")
    (folder / "edited.json").write_text(json.dumps(coco))
    return folder / "edited.json"


@pytest.mark.parametrize("atomic", [True, False])
def test_a_teacher_learns_none_of_these_and_is_scored_on_it(slip, tmp_path, rendered, teacher_folder, atomic):
    """Planes and ships pass for vehicles: the planes have none of the purposes, and the ships are buses."""
    vehicle = next(
        c["id"] for c in json.loads((rendered / "train.json").read_text())["categories"] if c["name"] == "Vehicle"
    )

    def relabel(category, annotation):
        annotation.update(category_id=vehicle, attributes={"Purpose": NONE if category == "Plane" else "Bus"})

    data = with_annotations(rendered, tmp_path, relabel)
    recipe = yaml.safe_load(teacher_recipe(tmp_path / "r.yaml", data, lora=None, train_all=True).read_text())
    recipe |= {"prompts": {"atomic": atomic}, "balance": 1, "schedule": {"steps": 50, "learning_rate": 3e-3}}
    tuned = tune_teacher(recipe, tmp_path / "run").folder
    (row,) = evaluate_teacher(Teacher.load(tuned), data).rows
    assert row.recall.keys() == {NONE, "Bus"} and min(row.recall.values()) > 0.7
    assert evaluate_teacher(teacher_folder, data).rows[0].recall[NONE] == 0
    assert slip("model", "info", tuned, "--json").json["taught"]["Vehicle"]["Purpose"] == ["Bus", NONE]


def moored(heading):
    """A red ship of 120 x 20 pixels between two green ones. Returns the image, and the red one's box and corners."""
    along, across = (np.array([math.cos(a), math.sin(a)]) for a in np.radians([heading, heading + 90]))
    image = Image.new("RGB", (200, 200), "blue")
    for berth, colour in ((-24, "lime"), (24, "lime"), (0, "red")):
        corners = np.array(
            [100 + 60 * a * along + (berth + 10 * b) * across for a, b in ((1, 1), (1, -1), (-1, -1), (-1, 1))]
        )
        ImageDraw.Draw(image).polygon((corners - 0.5).ravel().tolist(), fill=colour)
    return image, np.concatenate([corners.min(axis=0), corners.max(axis=0)]), corners


@pytest.mark.parametrize("heading", [0, 30, 45, 90, 160])
def test_an_oriented_crop_shows_one_ship_along_its_axis(heading):
    image, box, corners = moored(heading)
    settings = CropSettings(size=144, context=0.2, oriented=True)
    (crop,) = settings.cut(image, box[None], corners[None])
    assert Image.fromarray(crop[..., 0] // 128).getbbox() == pytest.approx((12, 62, 132, 82), abs=2)
    assert crop[..., 1].max() < 128
    assert np.abs(settings.cut(image, box[None], np.roll(corners, 1, axis=0)[None])[0] - crop.astype(int)).mean() < 2
    for seed in range(5):
        shaken = np.array(settings.cut_at_random(image, box, 0.1, 90 * seed + 4, Random(seed), corners))
        assert (shaken[..., 1] > 128).sum() < 10 and 1900 < (shaken[..., 0] > 128).sum() < 3200
    plain = settings.cut(image, box[None])
    assert plain[..., 1].max() == 255
    assert (settings.cut(image, box[None], np.full((1, 4, 2), np.nan)) == plain).all()
    assert (CropSettings(size=144).cut(image, box[None], corners[None]) == plain).all()


@pytest.mark.parametrize("has_corners", [True, False])
def test_a_teacher_crops_along_objects_if_it_trained_on_corners(slip, tmp_path, rendered, has_corners):
    def outline(_, annotation):
        x, y, w, h = annotation["bbox"]
        annotation.pop("segmentation", None), annotation.pop("corners", None)
        if has_corners:
            annotation["corners"] = [x + w / 4, y, x + w, y + h / 4, x + 3 * w / 4, y + h, x, y + 3 * h / 4]

    data = open_data(with_annotations(rendered, tmp_path, outline))
    teacher = Teacher.load(tune_teacher(teacher_recipe(tmp_path / "r.yaml", data.path), tmp_path / "run").folder)
    assert slip("model", "info", tmp_path / "run", "--json").json["oriented"] == has_corners
    sample, objects, rows, _, embeddings = next(embed_objects(teacher, data, [0]))
    upright = teacher.embed(teacher.crop.cut(sample.image(), objects.boxes[rows]))
    assert np.allclose(embeddings, upright, atol=1e-5) != has_corners


def test_tuning_uses_the_dictionary_that_the_shards_remember(tmp_path, rendered):
    def paint(_, annotation):
        annotation["attributes"] = {"Paint": ["Grey", "White"][annotation["id"] % 2]}

    for name, values in (("own", "Grey, White"), ("wider", "Grey, White, Red")):
        categories = "".join(f"  {category}: {{Paint: [{values}]}}\n" for category in ("Plane", "Ship", "Vehicle"))
        (tmp_path / f"{name}.yaml").write_text(f"categories:\n{categories}")
        data = tmp_path / "edited.json" if name == "wider" else with_annotations(rendered, tmp_path, paint)
        pack(data, tmp_path / name, dictionary=tmp_path / f"{name}.yaml")
    tune_teacher(teacher_recipe(tmp_path / "r.yaml", tmp_path / "own"), tmp_path / "run")
    assert Teacher.read_config(tmp_path / "run").dictionary.categories["Ship"] == {"Paint": ["Grey", "White"]}
    own, wider = open_sources([SourceSettings(data=tmp_path / name) for name in ("own", "wider")])
    for dictionary in (dictionary_for([own, wider], None), dictionary_for([own], str(tmp_path / "wider.yaml"))):
        assert dictionary.categories["Ship"] == {"Paint": ["Grey", "White", "Red"]}
    papers = load_dictionary()
    assert dictionary_for([own], None, papers).categories["Ship"] == papers.categories["Ship"] | {
        "Paint": ["Grey", "White"]
    }


def test_the_image_tower_can_start_from_a_detectors_backbone(slip, detector_folder, tmp_path):
    file = tmp_path / "backbone.safetensors"
    assert slip("model", "export-backbone", detector_folder, "-o", file).code == 0
    custom = SMALL_CLIP | {"vision_cfg": {"timm_model_name": "test_convnext"}}
    clip = load_clip(BaseClip(custom=custom, weights="none"), 32, file)
    assert torch.equal(clip.visual.trunk.stem[0].weight, load_file(file)["stem.0.weight"])
