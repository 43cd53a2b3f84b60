"""The whole pipeline on rendered scenes, through the same workflows as real data."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from slipcli.data.shards.manifest import MANIFEST
from slipcli.errors import SlipError, option
from slipcli.files import StrPath, bundled, claim, local_path, read_artefact, remove, write_artefact
from slipcli.modeling.model_folder import is_finished
from slipcli.progress import note
from slipcli.scoring.report import Report
from slipcli.synthetic.scenes import write_scenes
from slipcli.teacher.accuracy import AccuracyReport
from slipcli.workflows.auditing import Audit, audit
from slipcli.workflows.calibrating import calibrate
from slipcli.workflows.detecting import detect
from slipcli.workflows.evaluating import evaluate
from slipcli.workflows.labelling import label
from slipcli.workflows.packing import pack
from slipcli.workflows.training import train_detector
from slipcli.workflows.tuning import evaluate_teacher, tune_teacher

SCENES = {"seed": 400, "calibration": 150, "corpus": 600, "val": 100}  # the corpus has boxes but no attributes
PROMPTS = [
    "Plane + Four-engine + Propeller",
    "Plane + Jet + Swept delta wing",
    "Ship + Container Ship",
    "Vehicle + Bus",
]
SHOWCASE_SIZE = 768

_MARKER = "demo.json"
_PARTS = ("scenes", "data", "teacher", "thresholds.json", "thresholds.html", "audit.html", "detector", "detections.png")


@dataclass(frozen=True)
class Demo:
    folder: Path
    teacher: AccuracyReport
    labels: Audit
    detector: Report
    scene: Path
    picture: Path


def run_demo(output: StrPath = "runs/demo", *, overrides: Iterable[str] = (), force: bool = False) -> Demo:
    """Run every stage on rendered scenes. Finished stages of an interrupted demo are not run again.

    Args:
        output: The folder for its scenes, data, models and pictures.
        overrides: Changes to both recipes, such as `schedule.steps=100`.
        force: Run a finished demo anew.
    """
    folder, overrides = local_path(output), list(overrides)
    with claim(folder):
        _begin(folder, overrides, force=force)
        return _run_stages(folder, overrides)


def _run_stages(folder: Path, overrides: list[str]) -> Demo:
    data = {split: folder / "data" / split for split in (*SCENES, "corpus-labelled")}
    teacher, thresholds, detector = folder / "teacher", folder / "thresholds.json", folder / "detector"
    recipes, changes = bundled("recipes") / "demo", [f"sources.0.data={data['seed']}", *overrides]

    note("[1/6] Rendering and packing scenes")
    for seed, (split, count) in enumerate(SCENES.items()):
        if not (data[split] / MANIFEST).exists():
            annotations = folder / "scenes" / f"{split}.json"
            write_scenes(annotations, count, seed=seed, with_attributes=split != "corpus", with_corners=True)
            pack(annotations, data[split])

    note("[2/6] Tuning the teacher on the seed scenes")
    if not is_finished(teacher):
        tune_teacher(recipes / "teacher.yaml", teacher, overrides=changes)
    accuracy = evaluate_teacher(teacher, data["val"])

    note("[3/6] Calibrating it")
    if not thresholds.exists():
        calibrate(thresholds, teacher=teacher, data=data["calibration"], force=True)
    labels = audit(teacher=teacher, thresholds=thresholds, data=data["val"], output=folder / "audit.html", force=True)

    note("[4/6] Labelling the corpus")
    if not (data["corpus-labelled"] / MANIFEST).exists():
        label(data["corpus"], data["corpus-labelled"], teacher=teacher, thresholds=thresholds)

    note("[5/6] Training the detector")
    if not is_finished(detector):
        changes += [f"teacher={teacher}", f"sources.1.data={data['corpus-labelled']}"]
        train_detector(recipes / "detector.yaml", detector, overrides=changes)

    note("[6/6] Scoring it on new scenes")
    report = evaluate("atomic", data["val"], model=detector, all_subsets=True)
    write_scenes(folder / "scenes" / "showcase.json", 1, seed=len(SCENES), size=SHOWCASE_SIZE)
    (scene,), picture = (folder / "scenes" / "images").glob("showcase*"), folder / "detections.png"
    detect(scene, model=detector, prompts=PROMPTS, output=picture, force=True)
    write_artefact(folder / _MARKER, "demo", {"finished": True})
    return Demo(folder, accuracy, labels, report, scene, picture)


def _begin(folder: Path, overrides: list[str], *, force: bool) -> None:
    """Even with `force`, the very same unfinished demo resumes."""
    elsewhere, earlier = f"Choose another {option('output')}", None
    if (folder / _MARKER).exists():
        earlier = read_artefact(folder / _MARKER, "demo")
    elif any((folder / part).exists() for part in _PARTS):
        raise SlipError(f"{folder} holds files that the demo did not write and would replace. {elsewhere}.")
    if earlier and earlier["finished"] and not force:
        raise SlipError(f"{folder} holds a finished demo. {elsewhere}, or pass {option('force', True)} to run it anew.")
    marker = {"finished": False, "overrides": overrides}
    for part in _PARTS if force and earlier != marker else ():
        remove(folder / part)
    write_artefact(folder / _MARKER, "demo", marker)
