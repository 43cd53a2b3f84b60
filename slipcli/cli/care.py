"""`slip care`."""

from typer import Typer

app = Typer(help="Calibrate a model, and label data at a known error rate.", no_args_is_help=True)
