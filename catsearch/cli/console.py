"""What the commands print, and how they end."""

import re
from collections.abc import Iterable, Sequence

import click

# Exit statuses. Bad input shares 2 with click's own usage errors.
BELOW_THRESHOLD = 1
REFUSED = 2
INTERRUPTED = 130

# The key in click's `Context.meta` of the monotonic time at which the command began.
STARTED = "catsearch.started"


class Refusal(click.ClickException):
    """The command cannot go on, for a reason that the user can put right."""

    exit_code = REFUSED

    def format_message(self) -> str:
        return "\n  ".join(map(printable, self.message.split("\n")))


def printable(text: str) -> str:
    """Text with its control characters spelt out, so that a label cannot steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def say(text: str = "") -> None:
    """Print a line of the result."""
    click.echo(printable(text))


def warn(text: str) -> None:
    """Print a remark beside the result."""
    click.echo(f"{click.style('Note:', fg='yellow')} {printable(text)}", err=True)


def say_table(rows: Iterable[Sequence[str]], indent: str = "") -> None:
    """Print rows of text in aligned columns."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 40) for column in zip(*cells, strict=True)]
    for row in cells:
        say(indent + "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def duration(seconds: float) -> str:
    """A time as people say it."""
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
