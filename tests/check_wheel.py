"""Builds the wheel, installs it outside the checkout, and runs a shortened demo from there."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

PROBE = """
import slipcli, sys
from slipcli.detector.train.recipe import DetectorRecipe
assert slipcli.__file__.startswith(sys.argv[1]), slipcli.__file__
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
    subprocess.run([site / "bin/slip", "demo", "--set", "schedule.steps=40", "--set", "model.weights=none"], **outside)
    assert (Path(scratch) / "runs/demo/detections.png").is_file()
print("The wheel runs the demo, and finds its dictionary, maps and recipes.")
