from PIL import Image

from slipcli.workflows import demo
from tests.tiny import detector_recipe, teacher_recipe


def test_the_demo_runs_every_stage_and_resumes(slip, tmp_path, monkeypatch):
    (recipes := tmp_path / "recipes/demo").mkdir(parents=True)
    teacher_recipe(recipes / "teacher.yaml", "set by the demo")
    monkeypatch.setattr(demo, "bundled", tmp_path.joinpath)
    monkeypatch.setattr(demo, "SCENES", dict.fromkeys(demo.SCENES, 4))
    assert "detector.yaml" in slip("demo", "-o", tmp_path / "run").error
    tuned_at = (tmp_path / "run/teacher/weights.safetensors").stat().st_mtime_ns

    detector_recipe(recipes / "detector.yaml", None, "set by the demo", sources=[{"data": "seed"}, {"data": "corpus"}])
    printed = slip("demo", "-o", tmp_path / "run").stdout
    assert all(part in printed for part in ("synthetic", "Teacher accuracy", "Plane: atomic", "Ship: compositional"))
    assert min(Image.open(tmp_path / "run/detections.png").size) >= demo.SHOWCASE_SIZE
    assert (tmp_path / "run/teacher/weights.safetensors").stat().st_mtime_ns == tuned_at
    assert "--force" in slip("demo", "-o", tmp_path / "run").error


def test_the_demo_leaves_other_files_alone(slip, tmp_path):
    (tmp_path / "data").mkdir()
    assert "did not write" in slip("demo", "-o", tmp_path, "--force").error
    assert list(tmp_path.iterdir()) == [tmp_path / "data"]
