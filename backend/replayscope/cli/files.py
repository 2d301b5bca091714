"""`open` and `check`."""

import typer

commands = typer.Typer()
