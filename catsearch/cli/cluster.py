"""Send a search to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from catsearch.errors import InputError


@contextmanager
def on_cluster(address: str) -> Iterator[None]:
    """Within this block, joblib's tasks go to the Dask scheduler at `address`."""
    import joblib

    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask. Install it with: pip install "catsearch[dask]"') from None
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address!r} ({error}). Start one with `dask scheduler`, "
            "and give the address that it prints."
        ) from None
    with client, joblib.parallel_config(backend="dask"):
        yield
