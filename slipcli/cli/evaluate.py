"""`slip eval`."""

from typer import Typer

app = Typer(help="Score a model or a predictions file.", no_args_is_help=True)
