"""`slip teacher` and `slip train`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer

from slipcli.cli import options
from slipcli.cli.output import percent, print_json, show, show_table

if TYPE_CHECKING:
    from slipcli.teacher.accuracy import AccuracyReport
    from slipcli.training.loop import TrainingResult

app = Typer()
teacher_app = Typer(help="Tune and score the CLIP teacher.", no_args_is_help=True)


@app.command("train", help="Train a detector, alone or under torchrun. The same command resumes an unfinished run.")
@teacher_app.command("tune", help="Tune CLIP on attribute labels. The same command resumes an unfinished run.")
def run_recipe(
    context: Context,
    recipe: Annotated[str, Argument(metavar="RECIPE", help="A YAML file, or a bundled name such as simd/teacher.")],
    output: options.OutputFolder,
    overrides: options.Overrides = None,
    stop_after: Annotated[
        int | None, Option(min=1, metavar="STEP", help="Leave a usable model and an unfinished run after this step.")
    ] = None,
    device: options.Device = "auto",
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    from slipcli.workflows.training import train_detector
    from slipcli.workflows.tuning import tune_teacher

    workflow = tune_teacher if context.info_name == "tune" else train_detector
    result = workflow(recipe, output, overrides=overrides or (), stop_after=stop_after, device=device, force=force)
    (print_json if as_json else _show_result)(result)


@teacher_app.command("eval")
def evaluate(
    teacher: options.Teacher, data: options.Data, device: options.Device = "auto", as_json: options.Json = False
) -> None:
    """Measure how often the teacher's first choice is right."""
    from slipcli.workflows.tuning import evaluate_teacher

    (print_json if as_json else show_accuracy)(evaluate_teacher(teacher, data, device=device))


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
