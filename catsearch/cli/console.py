"""What the commands print, and how they end."""

from collections.abc import Iterable, Sequence

import click

from catsearch.data.text import in_columns, printable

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


def say(text: str = "") -> None:
    """Print a line of the result."""
    click.echo(printable(text))


def warn(text: str) -> None:
    """Print a remark beside the result."""
    click.echo(f"{click.style('Note:', fg='yellow')} {printable(text)}", err=True)


def say_table(rows: Iterable[Sequence[str]], indent: str = "") -> None:
    """Print rows of text in aligned columns."""
    for line in in_columns(rows, indent):
        say(line)


def duration(seconds: float) -> str:
    """A time as people say it."""
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
