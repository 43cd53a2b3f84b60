import subprocess
import sys

import pytest

from slipcli.vocabulary.dictionary_file import load_dictionary

FAULTY = """\
categories:
  Tank:
    Roof: [Fixed, Floating]
    Roof: [Flat, Domed]
    Level: [Full, Fixed]
    Colour: [White]
    Use: [Oil + gas, Water]
aliases:
  Silo: Tnak
"""


def test_every_problem_is_reported_at_once_with_its_line(slip, tmp_path):
    (tmp_path / "d.yaml").write_text(FAULTY)
    lines = slip("dict", "validate", tmp_path / "d.yaml").error.splitlines()
    expected = {4: "duplicate key 'Roof'", 5: "in two dimensions", 6: "only one value", 7: "contains '+'", 9: "'Tank'?"}
    for line, (number, problem) in zip(lines, expected.items(), strict=True):
        assert f"d.yaml, line {number}: " in line
        assert problem in line


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_dictionary_as_people_save_it(tmp_path, encoding):
    text = "\r\nCategories:\r\n\r\n  Réservoir:\r\n    Covered: [yes, no]\r\n    Size: [1e3, 010]\r\n  Bridge:\r\n"
    (tmp_path / "D.YAML").write_bytes(text.encode(encoding))
    loaded = load_dictionary(tmp_path / "D.YAML")
    assert loaded.categories == {"Réservoir": {"Covered": ["yes", "no"], "Size": ["1e3", "010"]}, "Bridge": {}}
    assert loaded.find_category("RE\u0301SERVOIR") == "Réservoir"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "nothing under 'categories:'"),
        ("categories:\n\tTank:", "line 2: not valid YAML"),
        ("categories: &all\n  Tank: *all", "alias that contains itself"),
        ("categories:\n  Tank:\n    Roof: Fixed", "line 3: 'Roof' needs a list"),
        ("categories:\n  Tank:\n    Roof + wall: [Fixed, Floating]", "line 3: 'Roof + wall' contains '+'"),
        ('categories: {Tank: {"\\e[2J": [Fixed, Floating]}}', "has a control character"),
        ("categories:\n  Storage tank:\n  storage-tank:", "line 3: duplicate key"),
        ("# " + "x" * 1_000_000, "the limit for a YAML file"),
    ],
    ids=lambda text: text[:20],
)
def test_a_malformed_dictionary_names_its_cause(slip, tmp_path, text, message):
    (tmp_path / "d.yaml").write_text(text)
    assert message in slip("dict", "validate", tmp_path / "d.yaml").error


def test_the_paper_s_slips_are_read(dictionary):
    typed = {"Engine position": "One the nose", "Num of Engines": "Ten-engine", "Purpose": "Propeller"}
    assert dictionary.resolve("Plane", typed) == {"Engine position": "On the nose", "Number of engines": "Ten-engine"}
    assert dictionary.find_value("Plane", "Swept, high aspect-ratio wing") == ("Wing configuration", "Swept wing")
    assert dictionary.find_value("Plane", "Propeller") == ("Propulsion type", "Propeller")


def test_show_draws_the_tree(slip):
    lines = slip("dict", "show").stdout.splitlines()
    depths = [next(line.index(name) for line in lines if name in line) for name in ("Plane", "Propulsion type", "Jet")]
    assert depths == [4, 8, 12]


def test_vocabulary_commands_import_nothing_heavy():
    script = """
import contextlib, sys
from slipcli.cli.main import main
for arguments in (["--help"], ["dict", "validate", "--map", "simd"], ["prompt", "preview", "Plane + Jet"]):
    with contextlib.suppress(SystemExit):
        main(arguments)
print(sorted({"numpy", "torch"} & set(sys.modules)))
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "class map is valid" in output
    assert output.splitlines()[-1] == "[]"
