"""The page, in a real browser."""

import signal
from collections import Counter

import pytest
import yaml
from playwright.sync_api import expect

from slipcli.data.opening import open_data
from slipcli.workflows.reviewing import review
from tests.data.builders import box, coco, edit
from tests.review.browser import CHROMIUM, LAPTOP, answers, chromium, rows, served, settle
from tests.review.reviewer import labels_of

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="There is no chromium on the PATH")
ENGINEERING, LARGE, SMALL, TRUCK = "Engineering Vehicle", "Large Civilian Vehicle", "Small Civilian Vehicle", "Truck"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_tab(browser):
    """Tabs of one window. A script's error, or a request to anywhere but the review, fails the test."""
    faults = []
    with browser.new_context(viewport=LAPTOP) as window:
        window.on("weberror", lambda fault: faults.append(fault.error))
        window.on("request", lambda sent: sent.url.startswith("http://127.0.0.1:") or faults.append(sent.url))

        def open_tab(address, queue="Seed", question="Vehicle: Usage"):
            page = window.new_page()
            page.goto(address)
            settle(page)
            page.get_by_role("button", name=queue).click()
            settle(page)
            page.select_option("#question", label=question)
            settle(page)
            return page

        yield open_tab
    assert faults == []


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def stored(data, dimension="Usage"):
    return Counter(labels[dimension] for labels in labels_of(data).values() if dimension in labels)


def test_labelling_undo_and_a_reload(open_tab, boxes, teacher_folder):
    with review(boxes, teacher=teacher_folder) as running:
        page = open_tab(running.address)
        first_grid = rows(page)
        for part in ("#next", ".tile >> nth=31", "footer"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
        press(page, "4 Shift+ArrowRight Shift+ArrowRight 2 n u 1 z")
        settle(page)
        expected = {0: TRUCK, 1: LARGE, 2: LARGE, 3: LARGE, 4: "none of these", 5: "unknown"}
        assert answers(page) == expected
        assert stored(boxes) == {TRUCK: 1, LARGE: 3, "none of these": 1}
        expect(page.locator(".choice", has_text=LARGE).locator(".count")).to_have_text("3")

        page.reload()
        settle(page)
        assert (rows(page), answers(page)) == (first_grid, expected)
        press(page, "z z Space")
        page.wait_for_function("() => document.querySelector('#surroundings img').naturalWidth > 0")
        expect(page.locator("#surroundings")).to_be_visible()

        suggested = Counter(page.locator(".tile:not(.answered) .name").all_text_contents())
        press(page, "Escape a Enter Enter")
        settle(page)
        assert rows(page) and not set(rows(page)) & set(first_grid)
        assert stored(boxes) == suggested + Counter({TRUCK: 1, LARGE: 3})
        press(page, "z")  # back into the grid before
        settle(page)
        assert rows(page) == first_grid and stored(boxes) == {TRUCK: 1, LARGE: 3}


def test_two_tabs_share_the_work_and_each_undoes_its_own(open_tab, boxes, teacher_folder):
    with review(boxes, teacher=teacher_folder) as running:
        left, right = open_tab(running.address), open_tab(running.address)
        assert not set(rows(left)) & set(rows(right))
        press(left, "1 1")
        right.locator(".tile").nth(0).click()
        right.locator(".tile").nth(2).click(modifiers=["ControlOrMeta"])
        right.locator(".choice", has_text=TRUCK).click()
        press(left, "z")
        settle(left), settle(right)
        assert answers(right) == {0: TRUCK, 2: TRUCK}
        assert stored(boxes) == {ENGINEERING: 1, TRUCK: 2}
        expect(left.locator("#progress b")).to_have_text("3")


def test_a_killed_server_loses_no_answer(open_tab, boxes, teacher_folder):
    with served(boxes, "--teacher", teacher_folder) as (server, address):
        page = open_tab(address)
        press(page, "1 1")
        settle(page)
        press(page, "2 2 2")
        server.kill()  # with some of those on their way
        server.wait()
        assert stored(boxes)[ENGINEERING] == 2
        press(page, "3 3 4 z")
        expect(page.locator("#problem")).to_contain_text("Start it again")
        expect(page.locator("#saved")).to_contain_text("unsaved")
    with served(boxes, "--teacher", teacher_folder) as (server, address):
        expect(page.locator("#problem")).to_contain_text("was started again")
        page.close()
        expect(open_tab(address).locator("#progress b")).to_have_text("7")
        assert stored(boxes) == {ENGINEERING: 2, LARGE: 3, SMALL: 2}
        server.send_signal(signal.SIGINT)
        assert server.wait(30) == 0


def test_draws_are_blind(open_tab, boxes, teacher_folder, lenient):
    with review(boxes, teacher=teacher_folder, thresholds=lenient) as running:
        page = open_tab(running.address, "Calibrate", "Plane: Propulsion type")
        assert set(page.locator(".caption").all_text_contents()) == {""}
        expect(page.locator(".standing", has_text="draws").first).to_contain_text("0 of")
        press(page, "Enter 1")
        settle(page)
        assert open_data(boxes).attribute_origins == {"random review": 1}


def test_checking_a_machine(open_tab, machine_made):
    before = open_data(machine_made).objects["Ship"]
    with review(machine_made, check_only=True) as running:
        page = open_tab(running.address, "Check", "Ship: Usage")
        page.get_by_label("random sample").check()
        settle(page)
        size = len(rows(page))
        press(page, "x n a Enter")
        expect(page.locator("#note")).to_contain_text(f"from 2 of {size}")
        assert open_data(machine_made).objects["Ship"] == before - 1
        assert open_data(machine_made).attribute_origins["review"] == size - 1


def test_names_stay_text(open_tab, tmp_path):
    name = "<img src=x onerror=alert(1)><b>"
    label = {"attributes": {f"D{name}": f"V{name}"}, "slip": {"origins": {f"D{name}": "teacher"}}}
    path = coco(tmp_path, {"a.png": [box([5, 5, 20, 20], name, **label)]}, name=f"{name}.json")
    edit(path, lambda content: content["images"][0].update(slip={"name": name}))
    (tmp_path / "own.yaml").write_text(yaml.safe_dump({"categories": {name: {f"D{name}": [f"V{name}", "Other"]}}}))
    with review(path, dictionary=tmp_path / "own.yaml", check_only=True) as running:
        page = open_tab(running.address, "Check", f"{name}: D{name}")
        press(page, "Space")
        for part in ("#name", ".caption", ".choice >> nth=0", "figcaption"):
            expect(page.locator(part)).to_contain_text(name)
        assert page.locator("img[src=x]").count() == 0
