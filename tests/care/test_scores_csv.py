import json

import pytest

HEADER = "object,category,dimension,value,score,truth"
DELTA = '"Swept, delta"'


def lines(count=22):
    rows = [HEADER]
    for number in range(count):
        rows += [f"{number},Plane,Wing,{DELTA},{7 + number},{DELTA}", f"{number},Plane,Wing,Straight,-2,{DELTA}"]
    return rows


@pytest.fixture
def calibrate(slip, tmp_path):
    def run(content, *options):
        text = content if isinstance(content, str | bytes) else "\n".join(content) + "\n"
        (tmp_path / "scores.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return slip("care", "calibrate", "--scores", tmp_path / "scores.csv", "-o", tmp_path / "t.json", *options)

    return run


def written(tmp_path):
    return json.loads((tmp_path / "t.json").read_text())["thresholds"]["Plane"]["Wing"]


@pytest.mark.parametrize(
    "saved",
    [
        lambda rows: rows,
        lambda rows: "\ufeff" + "\r\n".join(rows) + "\r\n,,,,,\r\n",
        lambda rows: [row.replace(",", ";").replace("Swept;", "Swept,").replace(";-2;", ";-2,5;") for row in rows],
        lambda rows: ["", rows[0].upper().replace(",", ", "), *reversed(rows[1:])],
        lambda rows: [f"{number or ''},{row}" for number, row in enumerate(rows)],
        lambda rows: [*rows, f"x,Plane,Wing,{DELTA},1,", "x,Plane,Wing,Straight,0,"],
        lambda rows: [*rows[:-1], rows[-1].replace("Plane", "plane ").replace("delta", "Delta")],
    ],
)
def test_thresholds_are_on_the_files_scale_however_it_was_saved(calibrate, tmp_path, saved):
    assert calibrate(saved(lines()), "--json").json["kept"] == 1
    found = written(tmp_path)
    assert (found["Swept, delta"]["threshold"], found["Swept, delta"]["examples"]) == (7, 22)
    assert (found["Straight"]["threshold"], found["Straight"]["more_examples"]) == (None, 22)


def test_coverage_marks_the_fallback(calibrate, tmp_path):
    assert "no guarantee" in calibrate(lines(29), "--guarantee", "coverage").stdout
    found = written(tmp_path)
    assert (found["Swept, delta"]["threshold"], found["Swept, delta"]["guaranteed"]) == (9, True)
    assert (found["Straight"]["threshold"], found["Straight"]["guaranteed"]) == (0.2, False)


def with_scenes(rows, scene_of):
    return [f"{HEADER},scene", *(f"{row},{scene_of(line)}" for line, row in enumerate(rows[1:]))]


def test_many_objects_in_few_scenes_certify_nothing(calibrate, tmp_path):
    outcome = calibrate(with_scenes(lines(300), lambda line: line // 200))
    assert "needs about 19 more scenes" in outcome.stdout and "over many new scenes" in outcome.stdout
    assert (written(tmp_path)["Swept, delta"]["scenes"], written(tmp_path)["Swept, delta"]["threshold"]) == (3, None)


def test_without_scenes_the_promise_asks_for_independent_objects(calibrate):
    result = calibrate(lines(), "--json").json
    assert "if objects are independent" in result["promise"] and "`scene` column" in result["notes"][0]


@pytest.mark.parametrize("spelled", ["site\u00a0é-{}", "SITE  É-{}", "site e\u0301\u2013{}", "\u200bsite é-{}\u00a0"])
def test_a_scene_is_one_scene_however_it_is_spelled(calibrate, tmp_path, spelled):
    calibrate(with_scenes(lines(24), lambda line: (spelled if line % 3 else "site é-{}").format(line // 8)))
    found = written(tmp_path)["Swept, delta"]
    assert (found["examples"], found["scenes"], written(tmp_path)["Straight"]["examples"]) == (24, 6, 0)


def test_scenes_that_differ_only_in_where_a_separator_stands_stay_apart(calibrate, tmp_path):
    calibrate(with_scenes(lines(2), lambda line: ["tile_1_12", "tile_11_2"][line // 2]))
    assert written(tmp_path)["Swept, delta"]["scenes"] == 2


def test_a_row_without_its_scene_is_named(calibrate):
    assert "line 7: the scene is empty" in calibrate(with_scenes(lines(), lambda line: "" if line == 5 else "a")).error


@pytest.mark.parametrize("truth", ["None of these", "no Wing"])
def test_none_of_these_counts_as_wrong_and_never_as_missed(calibrate, tmp_path, truth):
    strangers = [f"x{number},Plane,Wing,{DELTA},{number / 10},{truth}" for number in range(30)]
    result = calibrate([*lines(60), *strangers], "--json").json
    assert (result["kept"], result["rows"][0]["examples"]) == (1, 90)
    assert result["error"] > 0 and written(tmp_path)["Swept, delta"]["threshold"] > 2.4


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("x,Plane,Wing,Straight,nan,Straight", "line 46: the score 'nan'"),
        ('x,Plane,Wing,Straight,"0,5",Straight', "decimal point"),
        ("x,Plane,Wing,Swept, delta,1,Straight", "line 46: 7 cells"),
        ("x,Plane,Wing,Straight,1,Straigt", "Did you mean 'Straight'"),
        (f"3,Plane,Wing,Straight,1,{DELTA}", "line 46: object '3' has a second score"),
        ("3,Plane,Wing,Other,1,Straight", "on line 8"),
        ("x,,Wing,Straight,1,Straight", "the category is empty"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_written(calibrate, tmp_path, row, message):
    assert message in calibrate([*lines(), row]).error
    assert [path.name for path in tmp_path.iterdir()] == ["scores.csv"]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", [], "lacks the column 'object'"),
        (HEADER, [], "no object with a truth"),
        (HEADER.encode("utf-16"), [], "not UTF-8"),
        (lines(), ["--alpha", "10"], "0.1 for 10%"),
        (lines(), ["--confidence", "nan"], "--confidence"),
        (lines(), ["--guarantee", "precison"], "Did you mean 'precision'"),
        (lines(), ["--teacher", "somewhere"], "--scores alone"),
    ],
)
def test_bad_files_and_options(calibrate, content, options, message):
    assert message in calibrate(content, *options).error


def test_neither_thresholds_nor_a_users_page_are_overwritten(calibrate, tmp_path):
    (tmp_path / "t.html").write_text("mine")
    assert "t.html already exists" in calibrate(lines()).error
    assert calibrate(lines(), "--force").code == 0
    assert "t.json already exists" in calibrate(lines()).error
    (tmp_path / "t.json").unlink()
    assert calibrate(lines()).code == 0


def test_names_stay_text_in_the_report(calibrate, tmp_path):
    outcome = calibrate([row.replace("Swept, delta", "<b>[red]{{7*7}}") for row in lines()])
    page = (tmp_path / "t.html").read_text()
    assert "<b>[red]{{7*7}}" in outcome.stdout
    assert "&lt;b&gt;[red]{{7*7}}" in page and "<b>[red]" not in page
