import pytest

from hetreg.data.read_options import ReadOptions
from hetreg.data.table import read_table


@pytest.fixture
def read_content(tmp_path):
    """read_content(content, name, **options) writes a file and returns its table."""

    def read_file(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, ReadOptions(**options)).reset_index(drop=True)

    return read_file


@pytest.fixture
def read_column(read_content):
    """read_column(cells, **options) returns the parsed column of a tab-separated file."""

    def read_cells(cells, **options):
        return read_content("x\tk\n" + "".join(f"{cell}\ta\n" for cell in cells), **options).x

    return read_cells
