"""Choosing the rows of an evaluation so that models are compared on the same frames.

A model that refuses the hard frames would otherwise beat a better one that takes them all.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from us_dnn_node.analysis.measures.scores import ENHANCED, MEASURES, ByModel, Row, frame_of, has_any


@dataclass(frozen=True)
class Scores:
    """The rows of an evaluation, by model."""

    scored: ByModel
    """Every frame that each model took. A model that took none is left out."""
    compared: ByModel
    """Only the frames that all of them took."""

    @classmethod
    def of(cls, names: Sequence[str], rows: Sequence[Row]) -> "Scores":
        """Sort rows by their models, in the order of `names`."""
        scored = {
            name: own
            for name in [*names, ENHANCED]
            if (own := [row for row in rows if row["model"] == name])
        }
        # The enhanced image is no model, so a file that lacks it must not leave the comparison.
        models = _on_same_frames({name: scored[name] for name in scored if name != ENHANCED})
        frames = _frames_in(models)
        enhanced = [row for row in scored.get(ENHANCED, []) if frame_of(row) in frames]
        return cls(scored, models | ({ENHANCED: enhanced} if enhanced else {}))

    def flagged(self, rows: Sequence[Row]) -> list[Row]:
        """Return the rows with one more column, which is 1 for the frames that are compared."""
        frames = _frames_in(self.compared)
        return [row | {"compared": int(frame_of(row) in frames)} for row in rows]

    @property
    def frame_count(self) -> int:
        """How many frames were scored by any model."""
        return len(_frames_in(self.scored))

    @property
    def compared_count(self) -> int:
        """How many frames were scored by every model."""
        return len(next(iter(self.compared.values())))


def _frames_in(rows: ByModel) -> set[tuple[str, int]]:
    return {frame_of(row) for own in rows.values() for row in own}


def _on_same_frames(rows: ByModel) -> dict[str, list[Row]]:
    """Keep the frames that every model scored.

    A measure, too, is kept only on the frames where every model that gives it has a value. For
    example, a model has no contrast for a cyst that lies below its image.
    """
    frames = set.intersection(*({frame_of(row) for row in own} for own in rows.values()))
    kept = {
        name: [dict(row) for row in own if frame_of(row) in frames] for name, own in rows.items()
    }
    for measure in MEASURES:
        givers = [own for own in kept.values() if has_any(own, [measure])]
        given = [row for own in givers for row in own]
        incomplete = {frame_of(row) for row in given if measure not in row}
        for row in given:
            if frame_of(row) in incomplete:
                row.pop(measure, None)
    return kept


def where_all_mark_every_target(rows: ByModel) -> dict[str, list[Row]]:
    """Keep the frames in which no model that gives a mask misses a target."""
    with_a_miss = {
        frame_of(row)
        for own in rows.values()
        for row in own
        if row.get("found", 0) < row.get("targets", 0)
    }
    return {
        name: [row for row in own if frame_of(row) not in with_a_miss] for name, own in rows.items()
    }
