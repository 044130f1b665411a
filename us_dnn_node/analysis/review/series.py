"""Many rows of numbers in little memory."""

import math
from array import array
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]


class Series:
    """The named columns, and others as rows first use them. What a row lacks is NaN.

    A text is kept as its place in a list of all the texts.
    """

    def __init__(self, *names: str) -> None:
        self.columns = {name: array("d") for name in names}
        self._count = 0
        self._texts: dict[str, int] = {}
        self._text_columns: set[str] = set()

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, name: str) -> Values:
        return np.array(self.columns[name]) if name in self.columns else np.full(len(self), np.nan)

    def add(self, row: Mapping[str, Any]) -> None:
        """Append a row."""
        for name in row:
            if name not in self.columns:
                self.columns[name] = array("d", [math.nan]) * self._count
        for name, column in self.columns.items():
            value = row.get(name, math.nan)
            if isinstance(value, str):
                value = self._texts.setdefault(value, len(self._texts))
                self._text_columns.add(name)
            column.append(value if math.isfinite(value) else math.nan)
        self._count += 1

    def text(self, name: str, row: int) -> str:
        """Return a cell of a column of texts, or nothing if the row lacks it."""
        place = self.columns[name][row]
        return "" if math.isnan(place) else list(self._texts)[int(place)]

    def rows(self) -> Iterator[dict[str, Any]]:
        """Yield each row to six decimals, less what it lacks."""
        texts = list(self._texts)

        def cell(name: str, value: float) -> Any:
            if name in self._text_columns:
                return texts[int(value)]
            return int(value) if value.is_integer() else round(value, 6)

        for values in zip(*self.columns.values(), strict=True):
            cells = zip(self.columns, values, strict=True)
            yield {name: cell(name, value) for name, value in cells if not math.isnan(value)}


def known(values: Values) -> Values:
    """Leave out the NaNs."""
    return values[~np.isnan(values)]
