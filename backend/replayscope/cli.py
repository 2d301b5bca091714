"""The `replayscope` command. Each subcommand imports only what it needs."""

import contextlib
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from replayscope_agent.errors import SettingsError, TrainingError, refuse
from replayscope_agent.users_modules import require_users_module

from . import protocol
from .storage.database import UnreadableError
from .storage.folders import usable_root

app = typer.Typer(
    help="A debugger for experience replay. With no command, it serves the dashboard.",
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
)
console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)

Folder = Annotated[
    Path | None,
    typer.Option("--dir", help="Where runs are saved.", show_default="your user data folder"),
]
Imports = Annotated[
    list[str] | None,
    typer.Option("--import", metavar="MODULE", help="A module that registers your environment."),
]


@contextlib.contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (SettingsError, TrainingError, UnreadableError) as error:
        console.print(f"Error: {error}", style="red")
        raise typer.Exit(2 if isinstance(error, SettingsError) else 1) from None


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    folder: Folder = None,
    token: Annotated[
        str | None,
        typer.Option(
            envvar="REPLAYSCOPE_TOKEN",
            help="Let in only those who have it. Off loopback, one is made up if need be.",
        ),
    ] = None,
    allowed_hosts: Annotated[
        list[str] | None,
        typer.Option("--allow-host", metavar="NAME", help="Another name that it is reached by."),
    ] = None,
    imports: Imports = None,
    demo: Annotated[
        bool, typer.Option("--demo", help="Start a CartPole run, slow enough to follow.")
    ] = False,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Open no browser.")] = False,
) -> None:
    """Serve the dashboard and the REST API."""
    from .server.serving import Access, run_server

    with _plain_errors():
        for module in imports or []:
            require_users_module(module)
        access, root = Access(host, port, token, allowed_hosts or []), usable_root(folder)
        run_server(access, root, imports or [], demo=demo, open_browser=not no_browser)


@app.command()
def train(
    file: Annotated[Path | None, typer.Argument(help="Run settings, in TOML.")] = None,
    preset: Annotated[
        str | None, typer.Option(metavar="NAME", help="Tuned settings to start from.")
    ] = None,
    assignments: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A setting, such as buffer.kind=ring."),
    ] = None,
    resume: Annotated[
        str | None, typer.Option(metavar="ID", help="Go on with this run, from its checkpoint.")
    ] = None,
    folder: Folder = None,
    imports: Imports = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Train one run without a server."""
    from .settings_input import read_settings

    # Whatever an environment prints must not end up in the JSON.
    with _plain_errors(), contextlib.redirect_stdout(sys.stderr):
        if resume is not None and (file or preset or assignments):
            raise refuse("", "A resumed run keeps its settings. To change them, fork it.")
        settings, root = read_settings(file, preset, assignments or []), usable_root(folder)
        from . import headless

        if resume is None:
            result = headless.train(settings, root, imports or [], console)
        else:
            result = headless.resume(resume, root, imports or [], console)
    if not result["updates"]:
        console.print("Nothing was learned: raise total_steps above agent.learning_starts.")
    if as_json:
        print(protocol.encode(result).decode())
        return
    success = "" if result["success_rate"] is None else f", success {result['success_rate']:.0%}"
    print(
        f"{result['steps']:,} steps and {result['updates']:,} updates "
        f"in {result['seconds']:.1f} s. Greedy return {result['eval_return']:.4g}{success}.\n"
        f"Saved in {root / result['id']}"
    )


def main() -> None:
    arguments = sys.argv[1:]
    if arguments == ["--version"]:
        print(f"replayscope {metadata.version('replayscope')}")
        return
    starts_with_a_flag = not arguments or arguments[0].startswith("-")
    if starts_with_a_flag and not {"-h", "--help", "serve", "train"} & set(arguments):
        arguments.insert(0, "serve")
    app(arguments, prog_name="replayscope")
