"""`slip demo`."""

import shlex
from pathlib import Path

from typer import Typer

from slipcli.cli import options
from slipcli.cli.evaluate import show_report
from slipcli.cli.output import percent, print_json, show
from slipcli.cli.train import show_accuracy

app = Typer()


@app.command()
def demo(
    output: options.OutputFolder = Path("runs/demo"),
    overrides: options.Overrides = None,
    force: options.Force = False,
    as_json: options.Json = False,
) -> None:
    """Run every stage on rendered scenes, in a few minutes and with no data."""
    from slipcli.workflows.demo import run_demo

    result = run_demo(output, overrides=overrides or (), force=force)
    if as_json:
        print_json(result)
        return
    show("All figures are on synthetic scenes that neither model trained on.\n")
    show_accuracy(result.teacher)
    kept, wrong = percent(result.labels.kept), percent(result.labels.error)
    show(f"Calibrated labels: {kept}% kept, of which {wrong}% are wrong. See {result.labels.report}.\n")
    show_report(result.detector)
    ask = ["detect", result.scene, "--model", output / "detector", "-p", "Ship + Destroyer", "-o", output / "ships.png"]
    show(f"\nPrompted detections are in {result.picture}. Ask something else:\n  slip {shlex.join(map(str, ask))}")
