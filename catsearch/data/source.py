"""Where a table came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from catsearch.data.cells import Dialect


@dataclass(frozen=True)
class Source:
    """The file behind a table of runs. A model keeps it, to cite it and to write files in its layout.

    Attributes
    ----------
    name, sha256
        The file's name, without its folder, and the hash of its bytes.
    columns, dialect
        All its columns, and how it was written.
    noise_column, groups_column
        The columns that held the known noise and the groups, if any.
    units
        The unit of any column, for the report.
    notes
        What reading and checking the file found.
    """

    name: str = ""
    sha256: str = ""
    columns: tuple[str, ...] = ()
    dialect: Dialect = field(default_factory=Dialect)
    noise_column: str | None = None
    groups_column: str | None = None
    units: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
