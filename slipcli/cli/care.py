"""`slip care`."""

from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option, Typer

from slipcli.cli import options
from slipcli.cli.output import print_json, show, show_table

if TYPE_CHECKING:
    from slipcli.workflows.auditing import Audit
    from slipcli.workflows.calibrating import Calibration
    from slipcli.workflows.labelling import Labelling

app = Typer(help="Calibrate a model, and label data at a known error rate.", no_args_is_help=True)

Teacher = Annotated[str | None, Option("--teacher", metavar="DIR", help="A teacher, for attributes.")]
Detector = Annotated[str | None, Option("--detector", metavar="DIR", help="A detector, for boxes.")]
Thresholds = Annotated[str, Option("--thresholds", metavar="FILE.json", help="From `slip care calibrate`.")]

AS_IN_DETECT = "For a detector, as in `slip detect`. The thresholds hold only with the same."
NAMES = ("Category", "Dimension", "Value")


@app.command()
def calibrate(
    output: options.OutputFile,
    teacher: Teacher = None,
    detector: Detector = None,
    data: options.OptionalData = None,
    scores: Annotated[str | None, Option(metavar="FILE.csv", help="Any classifier's scores, with the truth.")] = None,
    guarantee: Annotated[
        str, Option(metavar="precision|coverage", help="Bound the wrong labels, or (the paper) the true values missed.")
    ] = "precision",
    alpha: Annotated[float, Option(help="The share to allow, for each value.")] = 0.1,
    confidence: Annotated[float, Option(help="How sure the precision guarantee is.")] = 0.9,
    gate: Annotated[bool, Option(help="Give no label to objects unlike the calibration objects.")] = True,
    scale: Annotated[float | None, Option(help=AS_IN_DETECT)] = None,
    poses: Annotated[int | None, Option(help=AS_IN_DETECT)] = None,
    tile: Annotated[int | None, Option(min=32, max=8192, help=AS_IN_DETECT)] = None,
    overlap: Annotated[int | None, Option(min=0, help=AS_IN_DETECT)] = None,
    device: options.Device = "auto",
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Find the thresholds that keep a guarantee, on annotated scenes that the model never trained on."""
    from slipcli.workflows import calibrating

    result = calibrating.calibrate(
        output,
        teacher=teacher,
        detector=detector,
        data=data,
        scores=scores,
        guarantee=guarantee,
        alpha=alpha,
        confidence=confidence,
        gate=gate,
        scale=scale,
        poses=poses,
        tile=tile,
        overlap=overlap,
        device=device,
        force=force,
    )
    return print_json(result) if as_json else show_calibration(result)


@app.command()
def label(
    data: options.DataArgument,
    thresholds: Thresholds,
    output: options.OutputFolder,
    teacher: Teacher = None,
    detector: Detector = None,
    device: options.Device = "auto",
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Write new shards with attributes or boxes. Resumes, and runs under torchrun.

    To apply new thresholds to data that the same model has labelled, leave the model out.
    """
    from slipcli.workflows import labelling

    result = labelling.label(
        data, output, thresholds=thresholds, teacher=teacher, detector=detector, device=device, force=force
    )
    if as_json:
        print_json(result)
    else:
        show_labelling(result)
    if result.bad_images:
        raise Exit(1)


@app.command()
def audit(
    thresholds: Thresholds,
    data: options.Data,
    teacher: Teacher = None,
    detector: Detector = None,
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE.html", help="The report. Default: beside the thresholds.")
    ] = None,
    device: options.Device = "auto",
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Measure, on annotated data, how many labels the thresholds keep and how many of those are wrong."""
    from slipcli.workflows import auditing

    result = auditing.audit(
        thresholds=thresholds, data=data, teacher=teacher, detector=detector, output=output, device=device, force=force
    )
    return print_json(result) if as_json else show_audit(result)


def show_calibration(result: "Calibration") -> None:
    from slipcli.care.wording import score, share

    rows = [
        (
            r.category,
            r.dimension,
            r.value,
            r.status,
            score(r.threshold),
            r.examples,
            r.scenes or "-",
            share(r.share_kept),
        )
        for r in result.rows
        if r.examples
    ]
    show_table(result.promise, (*NAMES, "Status", "Threshold", "Examples", "Scenes", "Kept"), rows, labels=4)
    if result.guarantee == "precision":
        show("A value's examples are the objects that would be given it, rightly or not.")
    if untaught := [row for row in result.rows if not row.examples and not row.taught]:
        show(f"{len(untaught)} more value(s) were not taught, and are never written.")
    if unseen := [row for row in result.rows if not row.examples and row.taught]:
        show(f"{len(unseen)} more value(s) had no examples; each {unseen[0].status.removeprefix('no guarantee: ')}.")
    show(f"Expect to keep about {share(result.kept)} on data like this.")
    show("\n".join([*result.notes, f"Wrote {result.output} and {result.report}."]))


def show_labelling(result: "Labelling") -> None:
    rows = [
        (r.category, r.dimension, r.written, r.below_threshold, r.gated, r.uncertified, r.existing) for r in result.rows
    ]
    title = f"{result.objects:,} objects in {result.images:,} images"
    title += ", from stored scores" if result.objects and not result.ran_model else ""
    show_table(title, (*NAMES[:2], "Written", "Below threshold", "Gated", "Uncertified", "Existing"), rows, labels=2)
    if result.gated > result.written:
        show("Many objects are unlike the calibration objects. To label them, calibrate on scenes of this source.")
    written = f"{result.written:,} labels"
    if result.made_by == "detector":
        written = f"{result.written:,} boxes and {result.objects - result.written:,} ignore regions"
    show("\n".join([*result.notes, f"Wrote {written} to {result.output}."]))
    if result.bad_images:
        mend = "Mend or replace them and run the same command, which adds them."
        show("\n".join([*result.bad_images, f"{len(result.bad_images):,} image(s) were left out. {mend}"]))


def show_audit(result: "Audit") -> None:
    from slipcli.care.wording import share

    rows = [
        (
            *(r.category, r.dimension, r.value, r.candidates, r.gated, r.kept, r.wrong),
            "no threshold" if r.threshold is None else share(r.share_kept, r.share_kept_interval),
            share(r.error, r.error_interval),
        )
        for r in result.rows
        if r.is_seen
    ]
    columns = (*NAMES, "Candidates", "Gated", "Kept", "Wrong", "Share kept", "Error")
    show_table(result.promise, columns, rows, labels=3)
    show(f"Kept: {share(result.kept)} of {result.pairs:,}, of which the gate held back {result.gated:,}.")
    if result.nones:
        show(f"Not among those: {result.nones:,} with none of the values, where any label counts as wrong.")
    show(f"Wrong: {share(result.error, result.error_interval)} of {result.written:,}. Brackets hold 95% intervals.")
    show("\n".join([*result.notes, f"Wrote {result.report}."]))
