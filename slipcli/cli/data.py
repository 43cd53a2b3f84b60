"""`slip data`."""

from typer import Typer

app = Typer(help="Pack, split and inspect data sets.", no_args_is_help=True)
