"""The command line. Each command has a module, which imports heavy libraries only when it runs."""

import atexit
import gc
import io
import sys
import time
import warnings
from importlib import import_module
from typing import Any

import click

from catsearch.cli.console import INTERRUPTED, STARTED, Refusal, warn
from catsearch.errors import CatSearchWarning, InputError
from catsearch.version import __version__

# In the order of `--help`. Each is a module here that defines a click command of the same name.
COMMANDS = (
    "design",
    "inspect",
    "fit",
    "add",
    "predict",
    "report",
    "structure",
    "explain",
    "propagate",
    "suggest",
)


class _Commands(click.Group):
    """Finds the commands, and turns what goes wrong in them into plain messages."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def invoke(self, ctx: click.Context) -> Any:
        ctx.meta[STARTED] = time.monotonic()
        # Imports make many objects and no garbage. Looking for it takes a fifth of a short run.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                # A label that the terminal cannot show must not end the run.
                stream.reconfigure(errors="backslashreplace")
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("default", CatSearchWarning)
                warnings.showwarning = lambda message, *_, **__: warn(str(message))
                return super().invoke(ctx)
        except InputError as error:
            raise Refusal(str(error)) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            raise Refusal(_explain(error)) from None
        except MemoryError:
            raise Refusal("The computer ran out of memory. Use fewer rows, or fewer --jobs.") from None
        except KeyboardInterrupt:
            click.echo("Stopped.", err=True)
            ctx.exit(INTERRUPTED)


def _explain(error: OSError) -> str:
    if error.filename is None:
        return str(error)
    advice = " If it is open in another program, close it." if isinstance(error, PermissionError) else ""
    return f"Cannot use {error.filename}: {error.strerror}.{advice}"


@click.group(
    cls=_Commands,
    commands=[getattr(import_module(f"{__name__}.{name}"), name) for name in COMMANDS],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="catsearch")
def main() -> None:
    """Find the best Gaussian-process model for a table of costly runs.

    \b
    catsearch inspect runs.csv
    catsearch fit runs.csv --target y --out study
    catsearch predict study new.csv --out predicted.csv
    """
