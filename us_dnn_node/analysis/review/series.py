"""Many rows of numbers in little memory."""

import math
from array import array
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]


class Series:
    """The named columns, and others as rows first use them. What a row lacks is NaN."""

    def __init__(self, *names: str) -> None:
        self.columns = {name: array("d") for name in names}
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, name: str) -> Values:
        return np.array(self.columns[name]) if name in self.columns else np.full(len(self), np.nan)

    def add(self, row: Mapping[str, float]) -> None:
        """Append a row."""
        for name in row:
            if name not in self.columns:
                self.columns[name] = array("d", [math.nan]) * self._count
        for name, column in self.columns.items():
            value = row.get(name, math.nan)
            column.append(value if math.isfinite(value) else math.nan)
        self._count += 1

    def rows(self) -> Iterator[dict[str, float]]:
        """Yield each row to six decimals, less what it lacks."""
        for values in zip(*self.columns.values(), strict=True):
            cells = zip(self.columns, values, strict=True)
            yield {
                name: int(value) if value.is_integer() else round(value, 6)
                for name, value in cells
                if not math.isnan(value)
            }


def known(values: Values) -> Values:
    """Leave out the NaNs."""
    return values[~np.isnan(values)]
