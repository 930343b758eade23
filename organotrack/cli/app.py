"""The program and its `train` group, to which the other modules add their commands."""

from typing import Annotated

import typer
from typer import Option

app = typer.Typer(
    help="Track fluorescent nuclei through a time-lapse, and correct the lineages.\n\n"
    "Without a command, the window opens: organotrack [PATH]",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
train = typer.Typer(help="Fit a model to your own curated data.", no_args_is_help=True)
app.add_typer(train, name="train")


def _say_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"organotrack {version('organotrack')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, Option("--version", callback=_say_version, help="Print the version.")] = False,
) -> None:
    pass
