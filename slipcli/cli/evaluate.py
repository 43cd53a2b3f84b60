"""`slip eval`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Context, Option, Typer

from slipcli.cli import options
from slipcli.cli.detect import Poses, Scale
from slipcli.cli.output import percent, print_json, show, show_table

if TYPE_CHECKING:
    from slipcli.scoring.report import Figures, Report

app = Typer(help="Score a model or a predictions file.", no_args_is_help=True)

Model = Annotated[Path | None, Option(metavar="DIR", help="A detector from `slip train` or `slip model import`.")]
Predictions = Annotated[Path | None, Option(metavar="FILE", help="A COCO results list with prompts, to score instead.")]
Unknown = Annotated[
    Literal["ignore", "false-positive"],
    Option(help="What a detection counts as if its object's value is unknown. The paper's code uses false-positive."),
]
Scorer = Annotated[Literal["hotcoco", "pycocotools"], Option(help="The library that computes COCO AP.")]
Iou = Annotated[
    Literal["auto", "upright", "rotated"], Option(help="auto is rotated if the truth and the detections have corners.")
]
PerPrompt = Annotated[bool, Option("--per-prompt", help="Also print each prompt's AP.")]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw the figures as a .png, .svg or .pdf chart.")]
Saved = Annotated[Path | None, Option(metavar="FILE", help="Keep the model's detections as a predictions file.")]


@app.command(help="Score every single attribute, as in the paper's Table 3.", name="atomic")
@app.command(help="Score every combination of two or more attributes, as in the paper's Table 4.", name="compositional")
def attributes(
    context: Context,
    data: options.Data,
    model: Model = None,
    predictions: Predictions = None,
    all_subsets: Annotated[
        bool, Option("--all-subsets", help="Score single attributes and combinations, in the same pass.")
    ] = False,
    unknown: Unknown = "ignore",
    scorer: Scorer = "hotcoco",
    iou: Iou = "auto",
    scale: Scale = None,
    poses: Poses = None,
    per_prompt: PerPrompt = False,
    plot: Plot = None,
    save_predictions: Saved = None,
    dictionary: options.DictionaryName = None,
    device: options.Device = "auto",
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    from slipcli.workflows.evaluating import evaluate

    report = evaluate(
        "atomic" if context.info_name == "atomic" else "compositional",
        data,
        model=model,
        predictions=predictions,
        all_subsets=all_subsets,
        unknown=unknown,
        scorer=scorer,
        iou=iou,
        scale=scale,
        poses=poses,
        dictionary=dictionary,
        plot=plot,
        save_predictions=save_predictions,
        device=device,
        force=force,
    )
    show_report(report, per_prompt=per_prompt, as_json=as_json)


@app.command()
def detection(
    data: options.Data,
    model: Model = None,
    predictions: Predictions = None,
    rule: Annotated[
        Literal["coco", "dota"], Option(help="COCO AP on each image or tile, or the DOTA devkit's on whole scenes.")
    ] = "coco",
    submission: Annotated[
        Path | None, Option(metavar="FILE", help="A .zip for DOTA: Task 1 if rotated, else 2.")
    ] = None,
    scorer: Scorer = "hotcoco",
    iou: Iou = "auto",
    scale: Scale = None,
    poses: Poses = None,
    plot: Plot = None,
    save_predictions: Saved = None,
    dictionary: options.DictionaryName = None,
    device: options.Device = "auto",
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Score plain categories, as in the paper's Tables 2 and 5."""
    from slipcli.workflows.evaluating import evaluate

    report = evaluate(
        "detection",
        data,
        model=model,
        predictions=predictions,
        rule=rule,
        submission=submission,
        scorer=scorer,
        iou=iou,
        scale=scale,
        poses=poses,
        dictionary=dictionary,
        plot=plot,
        save_predictions=save_predictions,
        device=device,
        force=force,
    )
    show_report(report, as_json=as_json)


def show_report(report: "Report", *, per_prompt: bool = False, as_json: bool = False) -> None:
    if as_json:
        print_json(report)
        return
    _show_categories(report)
    _show_dimensions(report)
    _show_sizes(report)
    if per_prompt:
        prompts = [prompt for row in report.rows for prompt in row.prompts]
        lines = [(p.prompt, p.objects, p.detections, percent(p.ap), percent(p.ap50)) for p in prompts]
        show_table("Each prompt", ["Prompt", "Objects", "Detections", "AP", "AP50"], lines)
    if report.mean:
        figures = f"AP {percent(report.mean.ap)}, AP50 {percent(report.mean.ap50)}"
        figures += f", AP75 {percent(report.mean.ap75)}"
        show(f"Mean over rows: {figures} (rows: {len(report.rows):,}, images: {report.images:,}).")
    show(f"Protocol: {report.protocol}. {report.statement}")
    for note in report.notes:
        show(f"Note: {note}")


def _show_categories(report: "Report") -> None:
    if rows := [row for row in report.rows if not row.dimensions]:
        lines = [(row.category, row.prompts[0].objects, *map(percent, (row.ap, row.ap50, row.ap75))) for row in rows]
        show_table("Detection", ["Category", "Objects", "AP", "AP50", "AP75"], lines)


def _show_dimensions(report: "Report") -> None:
    if rows := [row for row in report.rows if len(row.dimensions) == 1]:
        _show_across("atomic attributes", [(row.category, row.dimensions[0], row) for row in rows])


def _show_sizes(report: "Report") -> None:
    if sizes := [size for size in report.sizes if size.size > 1]:
        title = "compositional attributes, by the number combined"
        _show_across(title, [(size.category, str(size.size), size) for size in sizes])


def _show_across(title: str, cells: "list[tuple[str, str, Figures]]") -> None:
    """A column for each figure, as in the paper. Each category has a table of its own, so that all fit a terminal."""
    for category in dict.fromkeys(category for category, _, _ in cells):
        own = [(heading, figures) for name, heading, figures in cells if name == category]
        lines = [["AP", *(percent(f.ap) for _, f in own)], ["AP50", *(percent(f.ap50) for _, f in own)]]
        show_table(f"{category}: {title}", ["", *(heading for heading, _ in own)], lines)
