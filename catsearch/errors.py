"""The errors and warnings that are meant for users to read."""

import inspect
import warnings
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A table, file or option cannot be used. The message names the cause and the remedy."""


class CatSearchWarning(UserWarning):
    """A result was given, with something that its reader should know."""


def warn_user(message: str, category: type[Warning] = CatSearchWarning) -> None:
    """Warn at the line that called into the package, however deep in it the cause was found."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "catsearch":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def did_you_mean(word: object, known: Iterable[object]) -> str:
    """A sentence naming the nearest known word, with a leading space, or nothing when none is near."""
    by_folded = {str(name).casefold(): name for name in known}
    nearest = get_close_matches(str(word).casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
