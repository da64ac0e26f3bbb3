"""Options for reading a table file, shared by the config and the command."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class ReadOptions(BaseModel):
    """Options that resolve an ambiguous file. The error for such a file names the option."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    sheet: str | None = Field(
        default=None, description="The workbook's sheet, if several hold data."
    )
    header_row: int | None = Field(
        default=None, ge=1, description="The row that holds the column names, counted from 1."
    )
    separator: str | None = Field(
        default=None, min_length=1, max_length=1, description="The character between cells."
    )
    decimal: Literal[".", ","] | None = Field(default=None, description="The decimal mark.")
    date_order: Literal["dmy", "mdy", "ymd"] | None = Field(
        default=None, description="Whether 01/02/24 has the day, the month or the year first."
    )
    first_year: int | None = Field(
        default=None, ge=1000, le=2900, description="The earliest year that two digits can mean."
    )
    encoding: str = Field(default="utf-8", description="A text file's encoding, such as cp1252.")
    missing: list[str] = Field(
        default=[], description="More spellings of a missing value, such as -999."
    )
    text: list[str] = Field(
        default=[], description="Columns to read as categories, whatever they hold."
    )
