"""The sizes past which a table is refused, before any work is done on it."""

from catsearch.errors import InputError

MAX_ROWS = 10_000
MAX_INPUTS = 500
MAX_LEVELS = 500
MAX_DESCRIBED, MAX_DESCRIPTORS = 3000, 5000  # levels and columns, for one factor
MAX_POINTS, MAX_CURVE_CELLS = 10_000, 30_000_000  # of one curve, and of all
MAX_MAGNITUDE = 1e100  # beyond it, or below its inverse, variances leave the range of a float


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


def check_descriptors(factor: str, n_levels: int, n_columns: int) -> None:
    if n_levels > MAX_DESCRIBED or n_columns > MAX_DESCRIPTORS:
        raise InputError(
            f"Column {factor!r} is described at {n_levels:,} levels by {n_columns:,} descriptors, and the "
            f"limits are {MAX_DESCRIBED:,} and {MAX_DESCRIPTORS:,}. Give fewer at a time."
        )


def check_curves(n_curves: int, n_points: int) -> None:
    if n_points > MAX_POINTS or n_curves * n_points > MAX_CURVE_CELLS:
        raise InputError(
            f"The {n_curves:,} curves have {n_points:,} points each, and the limits are {MAX_POINTS:,} "
            f"for one and {MAX_CURVE_CELLS:,} in all. Keep every second point, or fewer."
        )


def check_magnitude(name: str, largest: float) -> None:
    if largest > MAX_MAGNITUDE or 0 < largest < 1 / MAX_MAGNITUDE:
        raise InputError(
            f"The largest value in column {name!r} is {largest:.0e}, outside {1 / MAX_MAGNITUDE:.0e} to "
            f"{MAX_MAGNITUDE:.0e}. Change its units, or drop the row if that value marks a failed run."
        )
