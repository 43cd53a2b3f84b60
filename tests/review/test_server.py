"""Starting a review, and whom its server answers."""

import http.client
import json
import socket
from urllib.parse import urlsplit

import pytest
import yaml

from slipcli.data.answers import answers_path
from slipcli.data.opening import open_data, open_unreviewed
from slipcli.errors import SlipError
from slipcli.reviewing import cache, filling
from slipcli.workflows.reviewing import open_session, review
from tests.data.builders import box, coco
from tests.review.reviewer import Reviewer


@pytest.fixture
def running(boxes, teacher_folder):
    with review(boxes, teacher=teacher_folder) as running:
        yield running


def fetch(running, path, body=None, headers=None):
    """A path that starts with / is taken from the server's root, and any other from the page."""
    address = urlsplit(running.address)
    connection = http.client.HTTPConnection(address.netloc)
    sent = {"Content-Type": "application/json"} | (headers or {})
    connection.request(
        "POST" if body else "GET", path if path[:1] == "/" else address.path + path, body and json.dumps(body), sent
    )
    response = connection.getresponse()
    return response.status, response.read(), response.headers


def press(running, **changes):
    key = json.loads(fetch(running, "overview")[1])["key"]
    row = json.loads(fetch(running, "grid", {"tab": "a", "queue": "seed", "question": 0})[1])["tiles"][0]["row"]
    return {
        "name": "one",
        "catalogue": key,
        "queue": "seed",
        "replies": [{"question": 0, "row": row, "choice": 0} | changes],
    }


def test_it_listens_on_loopback_and_needs_the_token(running):
    assert running._server.socket.getsockname()[0] == urlsplit(running.address).hostname == "127.0.0.1"
    for path in ("/", "/overview", "/static/page.js", "/wrong/overview", "/%C3%A9/surroundings/0"):
        status, text, _ = fetch(running, path)
        assert status == 403 and urlsplit(running.address).path[1:-1].encode() not in text
    status, _, headers = fetch(running, "")
    assert status == 200 and "default-src 'self'" in headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "http://example.test"}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}, {"Host": "example.test"}],
    ids=str,
)
def test_other_origins_and_hosts_are_refused(running, boxes, headers):
    assert fetch(running, "answers", press(running), headers)[0] in (400, 403)
    assert fetch(running, "surroundings/0", None, headers)[0] in (400, 403)
    assert not answers_path(boxes).exists()


def test_only_the_page_and_the_datas_crops_are_served(running):
    for path in (
        "static/../server.py",
        "static/%2e%2e/server.py",
        "manifest.json",
        "surroundings/-1",
        "surroundings/99999",
    ):
        assert fetch(running, path)[0] in (400, 404)
    assert fetch(running, "surroundings/0")[1][:2] == b"\xff\xd8"


def test_a_press_that_makes_no_sense_is_refused_and_a_repeated_one_is_saved_once(running, boxes):
    for body in (
        *(press(running, **{key: 9999}) for key in ("row", "choice", "question")),
        press(running) | {"catalogue": "x"},
    ):
        assert fetch(running, "answers", body)[0] == 400
    assert not answers_path(boxes).exists()
    body = press(running)
    assert [fetch(running, "answers", body)[0] for _ in range(2)] == [200, 200]
    assert len(answers_path(boxes).read_text().splitlines()) == 2


def test_one_review_at_a_time(boxes, teacher_folder):
    with review(boxes, teacher=teacher_folder), pytest.raises(SlipError, match="being reviewed already"):
        review(boxes, teacher=teacher_folder)
    review(boxes, teacher=teacher_folder).close()


def test_mistakes_are_named(slip, boxes, teacher_folder, tmp_path):
    tanks = coco(tmp_path / "tanks", {"a.png": [box([5, 5, 20, 20], "Storage tank")]})
    assert "no attributes for Storage tank" in slip("review", tanks).error
    assert "has no boxes" in slip("review", coco(tmp_path / "empty", {"a.png": []})).error
    assert "Leave out --check-only" in slip("review", boxes, "--check-only").error
    assert "does not exist" in slip("review", boxes, "--teacher", tmp_path / "nowhere").error
    assert "own dictionary" in slip("review", boxes, "--teacher", teacher_folder, "--dictionary", "slip-rs").error
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --port" in slip("review", boxes, "--port", taken.getsockname()[1]).error


def test_embedding_resumes_and_passes_over_a_bad_image(tmp_path, teacher_folder, monkeypatch, capsys):
    path = coco(tmp_path, {f"{name}.png": [box([5, 5, 20, 20])] for name in "abc"})
    (tmp_path / "images/b.png").write_bytes(b"not an image")
    monkeypatch.setattr(cache, "PART_SAMPLES", 1)
    catalogue = open_session(open_unreviewed(path), teacher_folder).catalogue
    assert [image.name for image in catalogue.images] == ["a.png", "c.png"] and "b.png" in capsys.readouterr().err
    first, _, last = sorted(tmp_path.glob("data.review/*/*0000*.safetensors"))
    written = first.stat().st_mtime_ns
    last.unlink()
    assert (open_session(open_unreviewed(path), teacher_folder).catalogue.embeddings == catalogue.embeddings).all()
    assert first.stat().st_mtime_ns == written


def test_with_no_teacher_clip_suggests_and_a_new_value_embeds_nothing_again(tmp_path, monkeypatch):
    """With the real weights, which know a colour when they see one."""
    from functools import cache as remembered

    from PIL import Image

    path, colours = coco(tmp_path, {f"{name}.png": [box([30, 20, 40, 40], "Square")] for name in "ab"}), ["Red", "Blue"]
    for name, colour in zip("ab", colours, strict=True):
        Image.new("RGB", (100, 80), colour).save(tmp_path / f"images/{name}.png")
    load = filling.load_clip
    once = remembered(lambda size: load(filling.CLIP, size))
    monkeypatch.setattr(filling, "load_clip", lambda _, size: once(size))
    truth = {("a.png", 0): {"Colour": "Red"}, ("b.png", 0): {"Colour": "Blue"}}
    for values in (colours, ["Green", *colours]):
        (tmp_path / "own.yaml").write_text(yaml.safe_dump({"categories": {"Square": {"Colour": values}}}))
        reviewer = Reviewer(open_session(open_unreviewed(path), dictionary=tmp_path / "own.yaml"), truth)
        assert [values[tile["suggestion"]] for tile in reviewer.grid("seed", 0)["tiles"]] == colours
        monkeypatch.setattr(filling, "embed_objects", None)
    reviewer.work("seed", 0)
    assert open_data(path).dictionary.categories == {"Square": {"Colour": ["Green", *colours]}}
