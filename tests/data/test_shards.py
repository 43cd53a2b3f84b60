import json
import tarfile
from dataclasses import replace

import pytest
import webdataset

from slipcli.data.opening import open_data
from slipcli.data.perceptual_hash import with_hashes
from slipcli.data.shards.manifest import Manifest
from slipcli.data.shards.writing import write_shards
from slipcli.errors import SlipError
from slipcli.vocabulary.dictionary import Dictionary
from tests.data.builders import box, coco, edit


@pytest.fixture
def shards(source, out):
    """Five samples in three shards."""
    data = open_data(coco(source, {f"P1.5_{n}.jpg": [box([9 * k, 1, 5, 5]) for k in range(n)] for n in range(5)}))
    Manifest(data.categories, write_shards(out, data, max_samples=2), []).write(out)
    return sorted(out.glob("*.tar"))


def test_stock_webdataset_reads_the_shards(shards, out):
    theirs = list(webdataset.WebDataset(list(map(str, shards)), shardshuffle=False))
    assert [(row["jpg"], json.loads(row["json"])) for row in theirs] == [
        (sample.encoded, sample.scene.to_json()) for sample in open_data(out)
    ]
    assert len({row["__key__"] for row in theirs}) == 5


def cut_between_samples(path):
    with tarfile.open(path) as archive:
        end = archive.getmembers()[2].offset
    path.write_bytes(path.read_bytes()[:end])


def flip_a_bit(path, at=700):
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [cut_between_samples, lambda p: flip_a_bit(p, -1), lambda p: p.unlink()])
def test_every_command_names_a_damaged_shard(slip, shards, out, tmp_path, damage):
    assert slip("data", "verify", out, "--json").json == {"shards": 3, "images": 5}
    damage(shards[1])
    results = {"show": "a.png", "export": "a.json", "split": "parts", "merge": "merged"}
    for command in (["verify"], ["stats"], *([name, "-o", tmp_path / result] for name, result in results.items())):
        assert "shard-000001.tar" in slip("data", *command, out).error
    assert "shard-000001.tar" in slip("dict", "validate", "--data", out).error
    assert not any((tmp_path / result).exists() for result in results.values())


def test_annotations_are_read_without_the_pixels(slip, shards, out):
    before = [sample.scene.to_json() for sample in open_data(out)]
    flip_a_bit(shards[1])
    data = open_data(out)
    assert [scene.to_json() for scene in data.scenes()] == [data.scene(n).to_json() for n in range(5)] == before
    with pytest.raises(SlipError, match=r"shard-000001\.tar was altered"):
        data[2]


@pytest.mark.parametrize(
    "change",
    [
        lambda content: content["shards"][0]["checksums"].pop(),
        lambda content: content["shards"][0]["annotation_checksums"].pop(),
        lambda content: content["shards"][0]["offsets"].__setitem__(1, 2**70),
        lambda content: content["shards"][0]["offsets"].__setitem__(1, -512),
        lambda content: content["shards"][0]["offsets"].__setitem__(1, "512"),
        lambda content: content["shards"][0]["annotation_offsets"].reverse(),
        lambda content: content["shards"][0].update(scene_keys=[]),
        lambda content: content["shards"][0].update(scene_keys=["a:b"]),
        lambda content: content["shards"][0].update(objects=[]),
        lambda content: content["shards"].pop(),
        lambda content: content["descriptions"].update(codes="AAAA"),
        lambda content: content["descriptions"].update(prompts=[]),
        lambda content: content.update(categories="Plane"),
        lambda content: content.pop("history"),
    ],
)
def test_a_damaged_manifest_is_named(shards, out, change):
    edit(out / "manifest.json", change)
    with pytest.raises(SlipError, match=r"manifest\.json is damaged"):
        open_data(out)


def test_verify_names_every_image_that_cannot_be_decoded(slip, shards, out, tmp_path):
    data = open_data(out)
    samples = [replace(own, encoded=own.encoded[:900]) if n % 2 else own for n, own in enumerate(data)]
    Manifest(data.categories, write_shards(tmp_path / "bad", samples), []).write(tmp_path / "bad")
    error = slip("data", "verify", tmp_path / "bad").error
    assert [f"P1.5_{n}.jpg" in error for n in range(5)] == [False, True, False, True, False]


def as_format_1(content):
    content["format_version"] = 1
    del content["descriptions"], content["dictionary"]
    for shard in content["shards"]:
        shard["fingerprints"] = [key.partition(":")[0] for key in shard.pop("scene_keys")]
        del shard["annotation_offsets"], shard["annotation_checksums"], shard["oriented_objects"]


@pytest.mark.parametrize("form", ["coco", "format 1", "format 2"])
def test_whole_set_facts_are_those_of_the_samples(source, out, dictionary, form):
    corners = [10, 0, 20, 10, 10, 20, 0, 10]
    objects = {
        "a.jpg": [box([30, 1, 5, 5], attributes={"purpose": "bomber"}), box([0, 0, 20, 20], "Ship", corners=corners)],
        "b.jpg": [],
        "c.jpg": [box([1, 1, 5, 5], difficult=1), box([9, 9, 5, 5], attributes={"Purpose": "Bomber"})],
    }
    data = whole = open_data(coco(source, objects))
    if form != "coco":
        Manifest(data.categories, write_shards(out, with_hashes(data), max_samples=2), []).write(out)
        edit(out / "manifest.json", as_format_1 if form == "format 1" else len)
        data = open_data(out)
    table = data.descriptions(dictionary)
    assert [str(table.prompts[code]) for code in table.codes] == ["Plane + Bomber", "Ship", "Plane + Bomber"]
    assert (len(table.prompts), table.counts.tolist()) == (2, [2, 0, 1])
    assert (data.objects, data.oriented_objects) == ({"Plane": 3, "Ship": 1}, 1)
    assert data.scene_keys() == {scene.key for scene in whole.hashed_scenes()}
    with pytest.raises(SlipError, match=r"image 'a\.jpg'"):
        data.descriptions(Dictionary({"Plane": {"Purpose": ["Fighter"]}}))


def test_verify_names_all_damaged_shards(slip, shards, out):
    flip_a_bit(shards[0])
    flip_a_bit(shards[2])
    error = slip("data", "verify", out).error
    assert [path.name in error for path in shards] == [True, False, True]


def test_a_manifest_cannot_point_outside_its_folder(slip, shards, out):
    edit(out / "manifest.json", lambda content: content["shards"][0].update(name="../elsewhere.tar"))
    assert "outside its folder" in slip("data", "stats", out).error


def test_shards_are_indexed_like_a_list(shards, out):
    data = open_data(out)
    assert [len(data[index].scene.objects) for index in range(-5, 5)] == [0, 1, 2, 3, 4] * 2
    with pytest.raises(IndexError):
        data[5]
