"""SLIP-RS: find objects in overhead imagery by their attributes.

Each name is imported when it is first used, so `import slipcli` loads no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from slipcli.errors import SlipError as SlipError

if TYPE_CHECKING:
    from slipcli.care.arrays import ScoreThresholds as ScoreThresholds
    from slipcli.care.arrays import calibrate_scores as calibrate_scores
    from slipcli.data.opening import open_data as open_data
    from slipcli.detector.model import Detector as Detector
    from slipcli.detector.train.recipe import DetectorRecipe as DetectorRecipe
    from slipcli.explaining.results import Explanation as Explanation
    from slipcli.outputs.findings import Findings as Findings
    from slipcli.outputs.findings import IncompleteError as IncompleteError
    from slipcli.outputs.results import ImageDetections as ImageDetections
    from slipcli.teacher.model import Teacher as Teacher
    from slipcli.teacher.recipe import TeacherRecipe as TeacherRecipe
    from slipcli.workflows.auditing import audit as audit
    from slipcli.workflows.calibrating import calibrate as calibrate
    from slipcli.workflows.demo import run_demo as run_demo
    from slipcli.workflows.detecting import detect as detect
    from slipcli.workflows.evaluating import evaluate as evaluate
    from slipcli.workflows.explaining import explain as explain
    from slipcli.workflows.exporting import export as export
    from slipcli.workflows.inspecting import draw_sheet as draw_sheet
    from slipcli.workflows.inspecting import statistics as statistics
    from slipcli.workflows.inspecting import verify as verify
    from slipcli.workflows.labelling import label as label
    from slipcli.workflows.models import export_backbone as export_backbone
    from slipcli.workflows.models import export_model as export_model
    from slipcli.workflows.models import import_model as import_model
    from slipcli.workflows.models import model_info as model_info
    from slipcli.workflows.packing import pack as pack
    from slipcli.workflows.rendering import render as render
    from slipcli.workflows.reviewing import review as review
    from slipcli.workflows.splitting import merge as merge
    from slipcli.workflows.splitting import split as split
    from slipcli.workflows.training import train_detector as train_detector
    from slipcli.workflows.tuning import evaluate_teacher as evaluate_teacher
    from slipcli.workflows.tuning import tune_teacher as tune_teacher
    from slipcli.workflows.vocabulary import preview_prompt as preview_prompt
    from slipcli.workflows.vocabulary import validate_dictionary as validate_dictionary

__version__ = "0.2.0"

_NAMES = {
    "care.arrays": ["ScoreThresholds", "calibrate_scores"],
    "data.opening": ["open_data"],
    "detector.model": ["Detector"],
    "detector.train.recipe": ["DetectorRecipe"],
    "explaining.results": ["Explanation"],
    "outputs.findings": ["Findings", "IncompleteError"],
    "outputs.results": ["ImageDetections"],
    "teacher.model": ["Teacher"],
    "teacher.recipe": ["TeacherRecipe"],
    "workflows.auditing": ["audit"],
    "workflows.calibrating": ["calibrate"],
    "workflows.demo": ["run_demo"],
    "workflows.detecting": ["detect"],
    "workflows.evaluating": ["evaluate"],
    "workflows.explaining": ["explain"],
    "workflows.exporting": ["export"],
    "workflows.inspecting": ["draw_sheet", "statistics", "verify"],
    "workflows.labelling": ["label"],
    "workflows.models": ["export_backbone", "export_model", "import_model", "model_info"],
    "workflows.packing": ["pack"],
    "workflows.rendering": ["render"],
    "workflows.reviewing": ["review"],
    "workflows.splitting": ["merge", "split"],
    "workflows.training": ["train_detector"],
    "workflows.tuning": ["evaluate_teacher", "tune_teacher"],
    "workflows.vocabulary": ["preview_prompt", "validate_dictionary"],
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names}

if not TYPE_CHECKING:  # so that a type checker still reports a misspelled name
    __all__ = ["SlipError", *_MODULES]

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module 'slipcli' has no attribute '{name}'")
        return getattr(import_module(f"slipcli.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return ["__version__", *__all__]
