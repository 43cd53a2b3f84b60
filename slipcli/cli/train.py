"""`slip teacher` and `slip train`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from slipcli.cli import options
from slipcli.cli.output import percent, print_json, show, show_table

if TYPE_CHECKING:
    from slipcli.teacher.accuracy import AccuracyReport
    from slipcli.training.loop import TrainingResult

app = Typer()
teacher_app = Typer(help="Tune and score the CLIP teacher.", no_args_is_help=True)

RecipeName = Annotated[str, Argument(metavar="RECIPE", help="A YAML file, or a bundled name such as simd/teacher.")]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="K=V", help="Change a setting, as in schedule.steps=100. Repeatable.")
]
StopAfter = Annotated[
    int | None, Option(min=1, metavar="STEP", help="Leave a usable model and an unfinished run after this step.")
]


@app.command()
def train(
    recipe: RecipeName,
    output: options.OutputFolder,
    overrides: Overrides = None,
    stop_after: StopAfter = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Train a detector, alone or under torchrun. The same command resumes an unfinished run."""
    from slipcli.workflows.training import train_detector

    result = train_detector(recipe, output, overrides=overrides or (), stop_after=stop_after, force=force)
    (print_json if as_json else _show_result)(result)


@teacher_app.command()
def tune(
    recipe: RecipeName,
    output: options.OutputFolder,
    overrides: Overrides = None,
    stop_after: StopAfter = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Tune CLIP on attribute labels. The same command resumes an unfinished run."""
    from slipcli.workflows.tuning import tune_teacher

    result = tune_teacher(recipe, output, overrides=overrides or (), stop_after=stop_after, force=force)
    (print_json if as_json else _show_result)(result)


@teacher_app.command("eval")
def evaluate(teacher: options.Teacher, data: options.Data, as_json: options.Json = False) -> None:
    """Measure how often the teacher's first choice is right."""
    from slipcli.workflows.tuning import evaluate_teacher

    (print_json if as_json else show_accuracy)(evaluate_teacher(teacher, data))


def show_accuracy(report: "AccuracyReport") -> None:
    rows = [
        (row.category, row.dimension, row.objects, percent(row.accuracy), percent(row.balanced_accuracy))
        for row in report.rows
    ]
    mean = ("Mean", "", "", percent(report.mean["accuracy"]), percent(report.mean["balanced_accuracy"]))
    columns = ["Category", "Dimension", "Objects", "Accuracy", "Balanced"]
    show_table("Teacher accuracy (%)", columns, [*rows, mean], labels=2)
    if report.trained_scenes:
        show(f"The teacher trained on {report.trained_scenes} of these scenes, so the figures flatter it.")


def _show_result(result: "TrainingResult") -> None:
    state = "Finished" if result.finished else "Stopped"
    show(f"{state} after step {result.step} of {result.steps}. The model is in {result.folder}.")
    for name, figure in result.validation.items():
        show(f"Validation {name}: {figure:.3f}")
