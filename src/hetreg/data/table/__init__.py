"""Read a table from a text, Excel, Parquet, Stata, SPSS or SAS file."""

import os

import pandas as pd

from hetreg.data.read_options import ReadOptions
from hetreg.data.table.columns import Table

__all__ = ["Table", "read_table"]


def read_table(path: str | os.PathLike[str], options: ReadOptions | None = None) -> pd.DataFrame:
    """Read a table file as the `hetreg` command does.

    Parameters
    ----------
    path : str or path-like
        The file. Its extension selects the format and the compression. `-` is standard input.
    options : ReadOptions, default=None
        Options that resolve an ambiguous file, from `hetreg.data.read_options`.

    Returns
    -------
    DataFrame
        Every named column as floats, dates or categories, indexed by row number in the file.

    Examples
    --------
    >>> from pathlib import Path
    >>> from hetreg.data.table import read_table
    >>> _ = Path("houses.csv").write_bytes(b"area;town\\n81,5;Bern\\n120;Chur\\n")
    >>> read_table("houses.csv").to_dict("list")
    {'area': [81.5, 120.0], 'town': ['Bern', 'Chur']}
    """
    table = Table(path, options or ReadOptions())
    return pd.DataFrame({name: table.parse_column(name) for name in table.names if name})
