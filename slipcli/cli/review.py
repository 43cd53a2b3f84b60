"""`slip review`."""

import sys
import webbrowser
from contextlib import suppress
from typing import Annotated

from typer import Argument, Option, Typer

from slipcli.cli import options
from slipcli.cli.output import show

app = Typer()


@app.command()
def review(
    data: Annotated[str, Argument(metavar="DATA", help="A shard folder or a COCO JSON file.")],
    teacher: Annotated[
        str | None, Option(metavar="DIR", help="Suggests in place of CLIP, and opens the Calibrate queue.")
    ] = None,
    thresholds: Annotated[
        str | None, Option(metavar="FILE", help="Show this calibration, and aim at its alpha and confidence.")
    ] = None,
    dictionary: Annotated[
        str | None, Option(metavar="FILE", help="What to ask about. Default: the teacher's, the data's or the paper's.")
    ] = None,
    check_only: Annotated[bool, Option("--check-only", help="Offer only the Check queue, and run no model.")] = False,
    port: Annotated[int | None, Option(min=0, max=65535, help="Default: the same for the same data.")] = None,
    browser: Annotated[bool, Option(help="Open the page, besides printing its address.")] = True,
    device: options.Device = "auto",
) -> None:
    """Label objects in a browser: a seed, draws for calibration, or a check of machine labels."""
    from slipcli.workflows import reviewing

    with reviewing.review(
        data,
        teacher=teacher,
        thresholds=thresholds,
        dictionary=dictionary,
        check_only=check_only,
        port=port,
        device=device,
    ) as running:
        show(f"Open {running.address}\nEach answer is saved at once, to {running.answers}. Ctrl+C ends the review.")
        with suppress(KeyboardInterrupt):
            if browser and sys.stdout.isatty():
                webbrowser.open(running.address)
            running.wait()
