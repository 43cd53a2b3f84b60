import json
import tarfile

import pytest
import webdataset

from slipcli.data.opening import open_data
from slipcli.data.shards.folder import write_shards
from slipcli.data.shards.manifest import Manifest
from tests.data.builders import box, coco, edit


@pytest.fixture
def shards(source, out):
    """Five samples in three shards."""
    data = open_data(coco(source, {f"P1.5_{n}.jpg": [box([1, 1, 5, 5])] * n for n in range(5)}))
    Manifest(data.categories, write_shards(out, data, max_samples=2), []).write(out)
    return sorted(out.glob("*.tar"))


def test_stock_webdataset_reads_the_shards(shards, out):
    theirs = list(webdataset.WebDataset(list(map(str, shards)), shardshuffle=False))
    assert [(row["jpg"], json.loads(row["json"])) for row in theirs] == [
        (sample.encoded, sample.scene.to_json()) for sample in open_data(out)
    ]
    assert len({row["__key__"] for row in theirs}) == 5


def test_headers_are_those_that_tarfile_writes(shards):
    with tarfile.open(shards[0]) as archive:
        for member in archive:
            assert shards[0].read_bytes()[member.offset : member.offset_data] == member.tobuf(tarfile.USTAR_FORMAT)


def cut_between_samples(path):
    with tarfile.open(path) as archive:
        end = archive.getmembers()[2].offset
    path.write_bytes(path.read_bytes()[:end])


def flip_a_bit(path, at=700):
    content = bytearray(path.read_bytes())
    content[at] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [cut_between_samples, flip_a_bit, lambda p: flip_a_bit(p, -1), lambda p: p.unlink()])
def test_every_command_names_a_damaged_shard(slip, shards, out, tmp_path, damage):
    assert slip("data", "verify", out, "--json").json == {"shards": 3, "images": 5}
    damage(shards[1])
    results = {"show": "a.png", "export": "a.json", "split": "parts", "merge": "merged"}
    for command in (["verify"], ["stats"], *([name, "-o", tmp_path / result] for name, result in results.items())):
        assert "shard-000001.tar" in slip("data", *command, out).error
    assert "shard-000001.tar" in slip("dict", "validate", "--data", out).error
    assert not any((tmp_path / result).exists() for result in results.values())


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
