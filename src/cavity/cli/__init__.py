"""The command `cavity`. Each command imports the library only when it runs, so that --help is quick."""

import gc
import io
import os
import sys
from typing import Annotated

import typer

from cavity.cli import (
    compare,
    contacts,
    generate,
    infer,
    lattice,
    learn,
    mutations,
    reproduce,
    risk,
    sample,
    scan,
    score,
    simulate,
    track,
)
from cavity.cli.interrupts import exit_soon_after_interrupt
from cavity.cli.terminal import warn
from cavity.errors import CavityError, TooLarge
from cavity.numerics.quota import cores

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    infer.infer,
    compare.compare,
    sample.sample,
    scan.scan,
    learn.learn,
    contacts.contacts,
    mutations.mutations,
    score.score,
    generate.generate,
    risk.risk,
    track.track,
    simulate.simulate,
    lattice.lattice,
    reproduce.reproduce,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("cavity"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Inference on discrete graphical models beyond belief propagation."""


def run() -> None:
    """As a process of its own. Searching all that the imports leave for garbage would take a quarter second."""
    gc.set_threshold(200_000)
    # OpenBLAS counts the machine's cores, not a container's.
    os.environ.setdefault("OMP_NUM_THREADS", str(cores()))
    exit_soon_after_interrupt()
    try:
        main()
    finally:
        gc.freeze()


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The terminal may not have every letter of a label.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            app(arguments, prog_name="cavity")
        finally:
            sys.stdout.flush()
    except CavityError as error:
        warn(f"Error: {error}")
        sys.exit(error.exit_code)
    except MemoryError:
        warn("Error: The memory ran out. Close other programs, or use a cheaper method.")
        sys.exit(TooLarge.exit_code)
    except OSError as error:
        # Files have messages of their own, so this is the standard output. Python would flush it again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            warn(f"Error: The output could not be written: {error.strerror}.")
        sys.exit(CavityError.exit_code)
