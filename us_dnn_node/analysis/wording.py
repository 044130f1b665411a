"""What the console and the reports say of targets, waves and contact, in plain words."""

from collections.abc import Iterable, Sequence

POOR_CONTACT = 0.5
"""A stretch of the array with less contact than this is more likely off the skin than on it."""
SIDES = ("left", "middle", "right")
"""The thirds of the array, from -x to +x, as the pictures show them."""

_KINDS = {"vessel_across": "vessel, across", "vessel_lengthwise": "vessel, lengthwise"}
_MOST_PERCENT = 99  # No network is certain, so the words never say so.


def kind_in_words(kind: str) -> str:
    """Return a target's kind for people."""
    return _KINDS.get(kind, kind)


def confidence_in_words(confidence: float) -> str:
    """Return a probability as a whole percentage."""
    return f"{min(100 * confidence, _MOST_PERCENT):.0f} %"


def waves_in_words(count: int) -> str:
    """Return how many waves were summed."""
    return "1 wave" if count == 1 else f"{count} waves"


def plain_title(wave_count: int) -> str:
    """Return the title of a delay-and-sum picture."""
    return "Plain B-mode" if wave_count == 1 else f"Plain B-mode, {wave_count} waves"


def span(counts: Iterable[float]) -> str:
    """Return whole numbers as one number, or as "1 to 5" if they differ."""
    ends = sorted(set(counts))
    return " to ".join(f"{count:.0f}" for count in sorted({*ends[:1], *ends[-1:]}))


def contact_by_side(contact: Sequence[float]) -> dict[str, float]:
    """Return the least contact in each third of the array."""
    least: dict[str, float] = {}
    for number, share in enumerate(contact):
        side = SIDES[int((number + 0.5) / len(contact) * len(SIDES))]
        least[side] = min(share, least.get(side, 1.0))
    return least


def contact_hint(contact: Sequence[float]) -> str:
    """Say where the probe touches poorly and what to do about it, or nothing if all is well."""
    poor = [side for side, least in contact_by_side(contact).items() if least < POOR_CONTACT]
    if not poor:
        return ""
    if max(contact) < POOR_CONTACT:
        return "The probe does not touch the skin. Add gel, and lower the probe."
    if "left" in poor and "right" in poor:
        return "Poor contact at both ends. Add gel, or press a little harder."
    for side in ("left", "right"):
        if side in poor:
            return f"Poor contact on the {side}. Add gel, or tilt that end onto the skin."
    return "Poor contact in the middle. Add gel, and wipe away any bubbles."
