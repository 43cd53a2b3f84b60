"""The `slip` command."""

import gc
import sys
from typing import Annotated

import typer

from slipcli import __version__
from slipcli.cli import care, data, demo, detect, evaluate, explain, model, review, train, vocabulary
from slipcli.cli.output import print_error
from slipcli.errors import SlipError, naming_options

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.add_typer(demo.app)
app.add_typer(vocabulary.dict_app, name="dict")
app.add_typer(vocabulary.prompt_app, name="prompt")
app.add_typer(data.app, name="data")
app.add_typer(review.app)
app.add_typer(train.teacher_app, name="teacher")
app.add_typer(train.app)
app.add_typer(care.app, name="care")
app.add_typer(evaluate.app, name="eval")
app.add_typer(detect.app)
app.add_typer(explain.app)
app.add_typer(model.app, name="model")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"slip {__version__}")
        raise typer.Exit


@app.callback()
def slip(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Find objects in overhead imagery by their attributes. Start with `slip demo`."""


def main(arguments: list[str] | None = None) -> None:
    try:
        with naming_options():
            app(arguments, prog_name="slip")
    except SlipError as error:
        print_error(str(error))
        sys.exit(1)
    except OSError as error:
        print_error(f"{error.filename}: {error.strerror}. Check the path." if error.filename else str(error))
        sys.exit(1)


def run() -> None:
    """The whole process. Importing torch makes a million lasting objects, which the collector would keep searching."""
    gc.set_threshold(100_000)
    try:
        main()
    finally:
        gc.freeze()
