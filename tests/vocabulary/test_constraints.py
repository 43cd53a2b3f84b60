import json

import pytest
from scipy.stats import entropy

from tests.data.builders import box, coco

JET, PROPELLER = {"Propulsion type": "Jet"}, {"Propulsion type": "Propeller"}
SWEPT, STRAIGHT = {"Wing configuration": "Swept wing"}, {"Wing configuration": "Straight wing"}


def planes(folder, *attributes):
    return coco(
        folder, {"a.png": [box([n % 10 * 3, n // 10 * 3, 2, 2], attributes=own) for n, own in enumerate(attributes)]}
    )


def test_unknown_names_are_all_listed_with_counts(slip, tmp_path):
    path = planes(
        tmp_path, {"Purpose": "Bommer"}, {"Purpose": "Bommer"} | JET, {"Colour": "Red"}, {"purpose": "fighter"}
    )
    outcome = slip("dict", "validate", "--data", path, "--json")
    first, second = outcome.error.splitlines()
    assert "2 object(s), first in 'a.png': 'Bommer'" in first
    assert "Did you mean 'Bomber'?" in first
    assert "'Colour' is not a dimension" in second
    assert json.loads(outcome.stdout)["data"]["objects"] == 4


def test_two_values_of_one_dimension_are_counted_however_they_are_written(slip, tmp_path):
    twice = {"Propulsion type": "Jet", "REPEAT": "Propeller"}
    path = planes(
        tmp_path, {"Propulsion type": ["Jet", "Propeller"]}, JET | {"propulsion_type": "Propeller"}, twice, JET
    )
    path.write_text(path.read_text().replace("REPEAT", "Propulsion type"))
    report = slip("dict", "validate", "--data", path, "--json").json["data"]
    assert report["objects_with_two_values"] == 3
    assert [clash["text"] for clash in report["two_values"]] == ["Plane Propulsion type: Jet and Propeller"]


def test_dimensions_that_determine_each_other_are_named(slip, tmp_path):
    path = planes(tmp_path, JET | SWEPT, JET | SWEPT, PROPELLER | STRAIGHT, PROPELLER)
    assert "Plane: Propulsion type and Wing configuration" in slip("dict", "validate", "--data", path).stdout


def test_dependence_is_theil_s_u(slip, tmp_path):
    path = planes(tmp_path, *[JET | SWEPT] * 3, PROPELLER | SWEPT, *[PROPELLER | STRAIGHT] * 2)
    (pair,) = slip("dict", "validate", "--data", path, "--json").json["data"]["dependence"]
    assert pair["first_tells_second"] == pytest.approx(1 - entropy([1, 2]) / 2 / entropy([4, 2]), abs=1e-5)
    assert pair["second_tells_first"] == pytest.approx(1 - entropy([3, 1]) * 4 / 6 / entropy([3, 3]), abs=1e-5)
    assert not pair["determine_each_other"]


def test_a_map_is_checked_against_the_data_s_classes(slip, tmp_path):
    path = coco(tmp_path, {"a.png": [box([1, 1, 5, 5], name) for name in ("airliner", "trainer", "ufo")]})
    outcome = slip("dict", "validate", "--map", "simd", "--data", path)
    assert "'ufo' is not a class of" in outcome.error
    assert "6 of 6 pair(s)" in outcome.stdout
