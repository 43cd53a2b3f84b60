"""The log of answers, and what every job makes of it."""

import json

import pytest

from slipcli.data.answers import Action, AnswerLog, answers_path
from slipcli.data.opening import open_data
from slipcli.data.truth import open_truth
from slipcli.errors import SlipError
from slipcli.workflows.exporting import export
from slipcli.workflows.packing import pack
from slipcli.workflows.splitting import merge
from tests.data.builders import box, coco, contents, edit
from tests.review.reviewer import labels_of, say


@pytest.fixture
def planes(tmp_path):
    objects = {"a.png": [box([5, 5, 20, 20]), box([52, 10, 20, 20])], "b.png": [box([5, 5, 20, 20])]}
    return coco(tmp_path / "coco", objects)


@pytest.fixture
def shards(planes, tmp_path):
    pack(planes, tmp_path / "shards")
    return tmp_path / "shards"


@pytest.mark.parametrize("kind", ["planes", "shards"])
def test_every_way_of_reading_sees_the_latest_answer(kind, request, dictionary):
    path = request.getfixturevalue(kind)
    before = open_data(path)
    digests = before.digest(), before.sample_digest(0), before.sample_digest(1)
    say(path, 0, 1, "Propulsion type", "Jet")
    say(path, 0, 1, "Propulsion type", "Propeller")
    data = open_data(path)
    for scene in (
        data[0].scene,
        data.scene(0),
        next(data.scenes()),
        next(iter(data)).scene,
        next(data.hashed_scenes()),
    ):
        assert list(scene.objects.attributes) == [{}, {"Propulsion type": "Propeller"}]
    assert not data.scene(1).objects.attributes[0]
    assert (data.attribute_origins, data.labelled) == ({"review": 1}, {("Plane", "Propeller")})
    assert sorted(map(str, data.descriptions(dictionary).prompts)) == ["Plane", "Plane + Propeller"]
    now = data.digest(), data.sample_digest(0), data.sample_digest(1)
    assert [old == new for old, new in zip(digests, now, strict=True)] == [False, False, True]


def test_answers_leave_the_shards_alone_and_undoing_restores_the_digest(shards):
    before, digest = contents(shards), open_data(shards).digest()
    name = say(shards, 0, 0, "Propulsion type", "Jet")
    assert before.items() <= contents(shards).items()
    AnswerLog.read(shards).add(Action(name="undo", undoes=name))
    assert open_data(shards).digest() == digest


def test_a_crash_at_any_byte_loses_only_the_answer_that_was_being_written(shards):
    names = [say(shards, 0, row, "Propulsion type", "Jet") for row in (0, 1)]
    whole = answers_path(shards).read_bytes()
    ends = [len(b"".join(whole.splitlines(keepends=True)[:lines])) - 1 for lines in (2, 3)]
    for size in sorted({*range(0, len(whole), 23), *ends, ends[0] + 1, ends[1] - 1}):
        answers_path(shards).write_bytes(whole[:size])
        AnswerLog.read(shards).add(Action(name="later"))
        written = [name for name, end in zip(names, ends, strict=True) if size >= end]
        assert list(AnswerLog.read(shards).actions) == [*written, "later"]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text.replace('"box"', '"bo"', 1), "line 2, is damaged"),
        (lambda text: text.replace('"format_version": 1', '"format_version": 9'), "Upgrade slip"),
        (lambda text: "[]\n" + text, "does not start as"),
    ],
)
def test_damage_is_named(shards, damage, message):
    say(shards, 0, 0, "Propulsion type", "Jet")
    answers_path(shards).write_text(damage(answers_path(shards).read_text()))
    with pytest.raises(SlipError, match=message):
        open_data(shards)


def test_an_answer_follows_its_box_when_a_coco_file_is_edited(planes):
    say(planes, 0, 1, "Propulsion type", "Jet")
    edit(planes, lambda content: content["annotations"].reverse())
    objects = open_data(planes).scene(0).objects
    assert [left for (left, *_), labels in zip(objects.boxes, objects.attributes, strict=True) if labels] == [52]


def test_an_answer_holds_in_every_tile_that_shows_the_object(planes, tmp_path):
    pack(planes, tmp_path / "tiles", tile=80, overlap=60)
    say(tmp_path / "tiles", 0, 1, "Propulsion type", "Jet")
    scenes = [scene for scene in open_data(tmp_path / "tiles").scenes() if scene.name == "a.png"]
    labelled = [
        [number for number, own in zip(s.objects.ids, s.objects.attributes, strict=True) if own] for s in scenes
    ]
    assert labelled == [[1], [1]]


def test_checked_labels_and_boxes_count_as_a_persons(tmp_path):
    machine = {
        "score": 0.8,
        "attributes": {"Propulsion type": "Jet"},
        "slip": {"origins": {"Propulsion type": "teacher"}},
    }
    path = coco(tmp_path, {"a.png": [box([left, 5, 20, 20], **machine) for left in (0, 30, 60)]})
    for row, verdict in enumerate(["right", "wrong", None]):
        with pytest.raises(SlipError, match="pseudo-labels"):
            open_truth(path)
        say(path, 0, row, None, verdict)
        say(path, 0, row, "Propulsion type", "Propeller" if verdict else None)
    objects = open_truth(path).scene(0).objects
    assert (objects.boxes[:, 0].tolist(), list(objects.flags)) == ([0, 60], ["", "uncertain"])
    assert list(objects.attributes) == [{"Propulsion type": "Propeller"}, {}]


def test_export_and_merge_carry_the_answers(shards, tmp_path):
    say(shards, 1, 0, "Propulsion type", "none of these")
    export(shards, tmp_path / "out/all.json")
    assert json.loads((tmp_path / "out/all.json").read_text())["annotations"][2]["attributes"]
    pack(tmp_path / "out/all.json", tmp_path / "again")
    merge([shards], tmp_path / "merged")
    for copy in ("again", "merged"):
        assert labels_of(tmp_path / copy) == labels_of(shards)
        assert labels_of(tmp_path / copy, "origins")["b.png", 0] == {"Propulsion type": "review"}


def test_no_job_replaces_answers(planes, shards, slip):
    say(shards, 0, 0, "Propulsion type", "Jet")
    before = contents(shards)
    assert "answers" in slip("data", "pack", planes, "-o", shards, "--force").error
    assert contents(shards) == before
