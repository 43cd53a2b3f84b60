import pytest

from slipcli.data.formats import hrsc, xview
from slipcli.vocabulary.classmap import load_class_map

SIZES = {"simd": 15, "nwpu": 10, "mar20": 20, "fair1m": 37, "hrsc2016": 32, "dota": 18, "dior": 20, "xview": 60}


@pytest.mark.parametrize(("name", "classes"), SIZES.items())
def test_bundled_maps_are_valid_whole_and_say_who_wrote_them(slip, name, classes):
    assert slip("dict", "validate", "--map", name, "--json").json["classes"] == classes
    assert "Model-written" in load_class_map(name).path.read_text()


@pytest.mark.parametrize(("name", "reader"), [("hrsc2016", hrsc), ("xview", xview)])
def test_maps_know_every_name_that_their_reader_gives(name, reader):
    class_map = load_class_map(name)
    assert [known for known in reader.CLASSES.values() if known not in class_map] == []


def test_what_is_uncertain_stays_unknown():
    assert "Number of engines" not in dict(load_class_map("mar20")["A18"].attributes)  # the KC-10 has three
    assert str(load_class_map("fair1m")["other-airplane"]) == "Plane"
    assert str(load_class_map("xview")["Passenger Car"]) == "Railway vehicle"


def test_every_problem_of_a_map_is_reported_with_its_line(slip, tmp_path):
    lines = ["classes:", "  a: Plane + Jett", "  b: Plane + Jet + Propeller", "  c: Plain", "  A: Ship", "  d:"]
    (tmp_path / "m.yaml").write_text("\n".join(lines))
    reported = slip("dict", "validate", "--map", tmp_path / "m.yaml").error.splitlines()
    expected = [
        "Did you mean 'Jet'?",
        "both values of Propulsion type",
        "Did you mean 'Plane'?",
        "duplicate",
        "needs a prompt",
    ]
    for number, (line, problem) in enumerate(zip(reported, expected, strict=True), start=2):
        assert f"m.yaml, line {number}: " in line
        assert problem in line


def test_a_map_as_people_save_it_finds_its_own_dictionary(tmp_path):
    (tmp_path / "tanks.yaml").write_text("categories: {Tank: {Roof: [Fixed, Floating]}}")
    text = "Dictionary: tanks.yaml\r\n\r\nCLASSES:\r\n  0: FLOATING+tank\r\n  Château d'eau: DROP\r\n"
    (tmp_path / "M.YML").write_bytes(text.encode("utf-8-sig"))
    class_map = load_class_map(tmp_path / "M.YML")
    assert (str(class_map["0"]), class_map["château-d'eau"]) == ("Tank + Floating", None)
