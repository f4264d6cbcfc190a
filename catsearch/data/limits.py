"""The sizes past which a table is refused, before any work is done on it."""

from catsearch.errors import InputError

MAX_ROWS = 10_000
MAX_INPUTS = 500
MAX_LEVELS = 500


def check_size(n_rows: int, n_inputs: int) -> None:
    if n_rows > MAX_ROWS:
        raise InputError(
            f"The table has {n_rows:,} rows, and the limit is {MAX_ROWS:,}: time grows with the cube of "
            "the rows. Fit a random sample, or split the table by a factor and fit each part."
        )
    if n_inputs > MAX_INPUTS:
        raise InputError(
            f"The table has {n_inputs:,} inputs, and the limit is {MAX_INPUTS}. "
            "Leave out the columns that cannot matter."
        )
