"""Whether a model suits a frame, and if not, why, in a user's words."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from us_dnn_node.acoustics.frame import Geometry
from us_dnn_node.acoustics.grid import recorded_depths_m
from us_dnn_node.acoustics.scan import Scan
from us_dnn_node.acoustics.waves import straightest
from us_dnn_node.errors import InputError
from us_dnn_node.imaging.model_file import ModelInfo
from us_dnn_node.imaging.operating_range import (
    DEEPEST_WINDOW_M,
    LEVEL_RAD,
    ROUNDING,
    OperatingRange,
    array_kind,
)

_WINDOW_SLACK_M = 1e-3  # A frame may lack this much of the depths that a model images.
_MOST_DECIMALS = 5


@dataclass(frozen=True)
class Mismatch:
    """One way in which a frame is outside a model's range."""

    key: str
    """The setting's name in a frame file."""
    needed: str
    found: str

    def sentence(self, model: str) -> str:
        """Say it in full."""
        return f"{model} needs {self.needed}; these frames {self.found}."


@dataclass(frozen=True)
class _Wording:
    """How one setting is put into words. Each `{}` takes a number or a range."""

    key: str
    needed: str
    found: str
    scale: float = 1
    decimals: int = 0
    slack: float = 0

    def compare(self, value: float, limits: tuple[float, float]) -> Iterator[Mismatch]:
        least, most = limits
        slack = self.slack + ROUNDING * abs(value)
        if least - slack <= value <= most + slack:
            return
        # Add decimals until the value no longer looks equal to a limit.
        for decimals in range(self.decimals, _MOST_DECIMALS + 1):
            shown, *ends = (
                f"{round(number * self.scale, decimals) + 0:g}" for number in (value, least, most)
            )
            if shown not in ends:
                break
        span = " to ".join(dict.fromkeys(ends))
        yield Mismatch(self.key, self.needed.format(span), self.found.format(shown))


_FREQUENCY = _Wording("fc", "a {} MHz probe", "are {} MHz", scale=1e-6, decimals=1)
_ELEMENTS = _Wording("data", "a probe of {} elements", "have {}")
_PITCH = _Wording("pitch", "a pitch of {} mm", "have {} mm", scale=1e3, decimals=2)
_SOUND_SPEED = _Wording("c", "a speed of sound of {} m/s", "have {} m/s")
_ANGLE = _Wording(
    "angle", "a steering angle of {}°", "have {}°", scale=180 / math.pi, slack=LEVEL_RAD
)


def mismatches(limits: OperatingRange, geometry: Geometry, scan: Scan) -> Iterator[Mismatch]:
    """Yield each way in which a frame is outside the range: first those of the probe itself."""
    settings = geometry.acquisition
    if (kind := array_kind(geometry)) not in limits.arrays:
        needed = f"a {' or '.join(limits.arrays)} array"
        yield Mismatch("radius, source_distance", needed, f"are from a {kind} one")
    yield from _FREQUENCY.compare(settings.center_freq_hz, limits.center_freq_hz)
    yield from _ELEMENTS.compare(geometry.element_count, limits.element_count)
    yield from _PITCH.compare(settings.pitch_m, limits.pitch_m)
    yield from _SOUND_SPEED.compare(settings.sound_speed_m_s, limits.sound_speed_m_s)
    if kind == "linear":  # Widely steered waves only add to one that is in range.
        yield from _ANGLE.compare(straightest(geometry.waves).angle_rad, limits.angle_rad)
    deepest_m = scan.range_m[-1]
    if limits.window_m is not None:
        top_m, bottom_m = limits.window_m
        first_m, last_m = recorded_depths_m(geometry)
        if max(first_m - top_m, bottom_m - last_m) > _WINDOW_SLACK_M:
            yield Mismatch(
                "fs, t0",
                f"all depths from {top_m * 1e3:.0f} to {bottom_m * 1e3:.0f} mm",
                f"cover {first_m * 1e3:.0f} to {last_m * 1e3:.0f} mm",
            )
    elif deepest_m > limits.max_depth_m * (1 + ROUNDING):
        yield Mismatch(
            "fs, t0",
            f"a depth of at most {limits.max_depth_m * 1e3:.4g} mm",
            f"reach {deepest_m * 1e3:.4g} mm. "
            "Set max_depth_m (--max-depth-m) to image their upper part",
        )


def check_suits(name: str, info: ModelInfo, geometry: Geometry, scan: Scan) -> None:
    """Refuse a frame that the model was not trained for, as its mask could not be trusted.

    The message gives the first reason. The error's `advice` gives the others, and the way out.
    """
    if geometry.line_count is not None and not info.traits.takes_lines:
        raise InputError(
            f"{name} needs plane waves; these frames are focused lines (focus_depth). "
            "Use subaperture, das-unet or das-threshold."
        )
    found = list(mismatches(info.operating_range, geometry, scan))
    if not found:
        return
    first, *others = found
    advice = [other.sentence("It also") for other in others]
    keys = ", ".join(mismatch.key for mismatch in found)
    only_hz = info.operating_range.only_freq_hz
    if only_hz and keys == _FREQUENCY.key:
        advice.append(
            "If the frames are from the model's own probe and pulse, give their echoes' mean "
            f"frequency as fc: --center-freq-hz {only_hz / 1e6:.3g}e6."
        )
    else:
        advice.append(f"Check the frames' settings ({keys}) with us-dnn info.")
    advice.append(_how_to_train(info, geometry))
    raise InputError(first.sentence(name), "\n".join(advice))


def _how_to_train(info: ModelInfo, geometry: Geometry) -> str:
    settings, model = geometry.acquisition, info.architecture
    slowest, fastest = OperatingRange().sound_speed_m_s
    if not slowest <= settings.sound_speed_m_s <= fastest:  # The simulated scenes' range.
        return (
            "To train a model on labelled frames like these, run "
            f"`us-dnn train FRAMES --out mine.safetensors --init {model}`"
        )
    own = info.operating_range.sound_speed_m_s
    top_m, bottom_m = recorded_depths_m(geometry)
    options = f"--min-depth-m {top_m:.4f} --max-depth-m {min(bottom_m, DEEPEST_WINDOW_M):.4f}"
    if array_kind(geometry) != "linear":  # No other network takes a sector.
        model = "fast"
    elif abs(settings.angle_rad) > LEVEL_RAD:
        model, options = "fast", f"{options} --max-angle-rad {abs(settings.angle_rad):.4f}"
    elif model != "fast" and own[0] <= settings.sound_speed_m_s <= own[1]:
        options += " --protocol paper"  # Varied tissue is beyond a brief training of these.
    return (
        "To train a model for them, describe their probe in probe.yaml and run "
        f"`us-dnn simulate --out scenes --scenes 3000 --probe probe.yaml {options} && "
        f"us-dnn train scenes --out mine.safetensors --init {model}`"
    )
