"""Builds the wheel, installs it outside the checkout, and uses its bundled files from there."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

PROBE = """
import slipcli, sys
from importlib.resources import files
from slipcli.detector.recipe import DetectorRecipe
from slipcli.teacher.recipe import TeacherRecipe
assert slipcli.__file__.startswith(sys.argv[1]), slipcli.__file__
assert (files("slipcli.care") / "report.html").is_file()
TeacherRecipe.from_recipe("demo/teacher")
DetectorRecipe.from_recipe("paper/slip-rs-l")
"""

with tempfile.TemporaryDirectory() as scratch:
    pip, site = [sys.executable, "-m", "pip", "--quiet"], Path(scratch) / "site"
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", scratch, Path(__file__).parents[1]], check=True)
    subprocess.run([*pip, "install", "--no-deps", "--target", site, *Path(scratch).glob("*.whl")], check=True)
    outside = {"cwd": scratch, "env": os.environ | {"PYTHONPATH": str(site)}, "check": True, "stdout": subprocess.PIPE}
    subprocess.run([sys.executable, "-c", PROBE, site], **outside)
    report = subprocess.run([site / "bin/slip", "dict", "validate", "--map", "simd", "--json"], **outside)
    assert json.loads(report.stdout)["classes"] == 15
print("The wheel finds its dictionary, maps, recipes and templates.")
