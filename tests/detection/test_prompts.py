import numpy as np
import open_clip
import pytest
from PIL import Image
from scipy.special import expit

from slipcli.care.scores import BOX
from slipcli.care.thresholds import Threshold, Thresholds
from slipcli.errors import SlipError
from slipcli.inference.answering import PromptEmbeddings
from slipcli.structures.boxes import iou
from slipcli.vocabulary.prompts import parse_prompt
from slipcli.workflows.detecting import detect


def found(scene, detector, prompts=(), **options):
    return detect(scene, model=detector, prompts=prompts, **{"min_score": 0, "scale": 1} | options).images[0]


def test_a_prompt_scores_the_same_alone_and_among_others(detector, scene):
    alone = found(scene, detector, "Plane + Jet + Bomber", max_detections=5, free_text=True)
    among = found(scene, detector, ["Ship", " bomber+PLANE + jet", "Vehicle + Van"], max_detections=5, free_text=True)
    rows = among.prompts == " bomber+PLANE + jet"
    assert (len(alone), len(among)) == (5, 15)
    assert among.boxes[rows].tolist() == alone.boxes.tolist()
    assert among.scores[rows] == pytest.approx(alone.scores, abs=1e-5)


def test_an_imported_model_encodes_values_in_the_order_typed(detector, scene, monkeypatch):
    monkeypatch.setattr(detector, "keep_order", True)
    monkeypatch.setattr(detector, "scoring", "joined")
    best = found(scene, detector, ["Plane + Jet + Bomber", "Plane + Bomber + Jet"], max_detections=1, free_text=True)
    assert best.scores[0] != best.scores[1]


@pytest.mark.parametrize(
    ("prompt", "message"),
    [
        ("Plane + twin-engines", "Did you mean 'Twin-engine'"),
        ("Plane + Jet + Propeller", "Propulsion type"),
        ("Bridge", "never trained on Bridge"),
        ("a red barn", "free_text=True"),
        ("Plane + Jet + Ten-engine", "never taught Ten-engine.* Number of engines: .*Twin-engine"),
    ],
)
def test_words_that_the_model_never_learned_need_free_text(detector, scene, prompt, message):
    with pytest.raises(SlipError, match=message):
        found(scene, detector, prompt)
    assert set(found(scene, detector, prompt, free_text=True).prompts) == {prompt}
    assert "guesses" in detect(scene, model=detector, prompts=prompt, free_text=True).notes[0]


def test_a_description_has_each_object_once_with_its_best_values(detector, scene):
    described = found(scene, detector)
    assert np.triu(iou(described.boxes[:, None], described.boxes), 1).max() <= 0.501
    regions = detector.regions([np.asarray(Image.open(scene).convert("RGB"))])[0]
    shift = detector.config.score_shifts["Plane"]
    for detection in list(described)[:5]:
        embedding = regions.embeddings.numpy()[abs(regions.boxes.numpy() - detection.box).sum(axis=1).argmin()]

        def best(names, prefix="", cap=1, embedding=embedding):
            scores = expit(np.e * detector.embed_prompts([prefix + name for name in names]) @ embedding + shift)
            return names[scores.argmax()], pytest.approx(min(scores.max(), cap), abs=1e-5)

        assert (detection.prompt, detection.score) == best(detector.categories)
        dimensions = {
            name: [value for value in values if f"{detection.prompt} + {value}" not in detector.config.untaught]
            for name, values in detector.dictionary.categories[detection.prompt].items()
        }
        assert detection.attributes == {
            d: best(values, f"{detection.prompt} + ", detection.score) for d, values in dimensions.items() if values
        }


def test_the_default_shows_only_confident_detections(detector, scene, monkeypatch):
    monkeypatch.setattr(detector, "embed_prompts", lambda texts, embed=detector.embed_prompts: -embed(texts))
    faint = found(scene, detector, "Plane", min_score=0.05)
    assert (faint.scores < 0.5).any()
    assert list(found(scene, detector, "Plane", min_score=None)) == [each for each in faint if each.score >= 0.5]


def test_only_certified_boxes_are_written(detector, scene, tmp_path):
    everything = found(scene, detector)
    category, limit = everything.prompts[0], float(everything.scores[2:4].mean())
    settings = {"guarantee": "precision", "alpha": 0.1, "confidence": 0.9, "made_for": "detector"}
    limits, path = {category: {BOX: {category: Threshold(threshold=limit)}}}, tmp_path / "thresholds.json"
    Thresholds(**settings, identity=detector.identity, thresholds=limits).write(path)
    expected = sorted(each.box for each in list(everything)[:3] if each.prompt == category)
    for prompts in ((), detector.categories):
        certified = found(scene, detector, prompts, thresholds=path, scale=None)
        assert (sorted(certified.boxes.tolist()), set(certified.prompts)) == (expected, {category})
    Thresholds(**settings, identity="another", thresholds=limits).write(path)
    with pytest.raises(SlipError, match="another detector"):
        found(scene, detector, thresholds=path, scale=None)


def test_an_object_that_may_have_none_of_the_values_can_get_none(spotter):
    pixels = np.pad(np.full((20, 20, 3), 255, np.uint8), [(20, 20), (20, 20), (0, 0)])
    embed = spotter.embed_prompts
    spotter.embed_prompts = lambda texts: embed(texts) * np.array([-1 if "+" in text else 1 for text in texts])[:, None]
    assert "Purpose" in next(iter(found(pixels, spotter))).attributes
    spotter.config = spotter.config.model_copy(update={"taught_nones": ("Plane + no Purpose",)})
    attributes = next(iter(found(pixels, spotter))).attributes
    assert ("Purpose" in attributes, "Usage" in attributes) == (False, True)


REGIONS = np.random.default_rng(0).normal(size=(200, 16)).astype(np.float32)


def plain_scores(detector, texts):
    plain = detector.text(open_clip.tokenize(texts)).numpy()
    logits = np.e * REGIONS @ (plain / np.linalg.norm(plain, axis=1, keepdims=True)).T
    return expit(logits.astype(float) + detector.config.score_shifts["Plane"]).T


def scores_for(detector, *texts):
    prompts = [parse_prompt(text, detector.dictionary) for text in texts]
    return expit(PromptEmbeddings(detector, ["Ship", *prompts]).logits(REGIONS)[:, 1:]).T


def test_a_joined_prompt_scores_as_its_text(detector, monkeypatch):
    monkeypatch.setattr(detector, "scoring", "joined")
    wanted = plain_scores(detector, ["Plane + Bomber + Jet"])
    assert scores_for(detector, "Plane + Jet + Bomber") == pytest.approx(wanted, abs=1e-4)


def test_a_prompt_scores_as_its_weakest_part_and_a_doubtful_combination_by_all(detector):
    plane, bomber, jet = plain_scores(detector, ["Plane", "Plane + Bomber", "Plane + Jet"])
    single, pair, _ = scores_for(detector, "Plane + Jet", "Plane + Jet + Bomber", "Plane + Jet + Bomber + Swept wing")
    weakest = np.min([plane, bomber, jet], axis=0)
    by_all = plane * np.sqrt(np.minimum(bomber / plane, 1) * np.minimum(jet / plane, 1) / 2)
    assert single == pytest.approx(np.minimum(plane, jet), abs=1e-4)
    assert pair == pytest.approx(np.where(weakest < 0.5, by_all, weakest), abs=1e-4)
    assert 0 < (weakest < 0.5).mean() < 1 and np.array_equal(pair < 0.5, weakest < 0.5)
