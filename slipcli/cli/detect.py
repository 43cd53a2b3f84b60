"""`slip detect`."""

from typer import Typer

app = Typer()
