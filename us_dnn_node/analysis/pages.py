"""What both reports are written as: an HTML page that needs no other file, and CSV files."""

import base64
import csv
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import jinja2

Table = list[list[str]]
"""Rows of text. The first row and the first column are headings."""

PAGE = "report.html"
NO_VALUE = "n/a"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_MOST_HEADER_LETTERS = 150  # Two lines in the margin of a printed page.


@dataclass(frozen=True)
class Picture:
    """A PNG, and what it shows."""

    title: str
    png: bytes


@dataclass(frozen=True)
class Case:
    """The pictures of one frame, under a heading that names the frame."""

    heading: str
    note: str
    pictures: Sequence[Picture]


def render(template: str, **values: Any) -> bytes:
    """Fill a template, in which all text is escaped. `today` is the time of writing."""
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
    pages.filters |= {"embedded": _embedded, "page_header": _page_header}
    page = pages.get_template(template).render(today=date_text(datetime.now()), **values)
    return page.encode("utf-8", "backslashreplace")


def write_csv(
    path: Path, columns: Collection[str], rows: Iterable[Mapping[str, Any]], float_format: str = ""
) -> None:
    """Write rows as CSV, in which no text can pass for a spreadsheet's formula."""

    def cell(value: object) -> object:
        if isinstance(value, str) and value.startswith(_FORMULA_STARTS):
            return f"'{value}"
        return format(value, float_format) if isinstance(value, float) else value

    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(cell, columns))
        writer.writerows([cell(row.get(name)) for name in columns] for row in rows)


def date_text(moment: datetime) -> str:
    """Return a date and time in this computer's zone, such as "2026-03-09 14:05 CET"."""
    return f"{moment.astimezone():%Y-%m-%d %H:%M %Z}"


def _embedded(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def _page_header(text: str) -> str:
    """Return text for a CSS string, with its middle left out if it is long.

    CSS does not read HTML's escapes, so anything but a letter or digit is written as its number.
    """
    if len(text) > _MOST_HEADER_LETTERS:
        half = _MOST_HEADER_LETTERS // 2
        text = f"{text[:half]}…{text[-half:]}"
    return "".join(letter if letter.isalnum() else f"\\{ord(letter):06x}" for letter in text)
