"""What a user may supply when a recording is read."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field, model_validator

from us_dnn_node.errors import InputError
from us_dnn_node.recordings.option_table import READ_OPTIONS
from us_dnn_node.settings import Settings

_SAME_ANGLE_RAD = 0.01  # About half a degree, which allows for a rounded value.


def _option(name: str, **bounds: Any) -> Any:
    return Field(default=None, description=READ_OPTIONS[name][1], **bounds)


class ReadOptions(Settings):
    """Which wave to take, and settings that fill in or replace those of the file."""

    scan: int | None = _option("scan", ge=0)
    wave: int | None = _option("wave", ge=0)
    angle_rad: float | None = _option("angle_rad", ge=-0.8, le=0.8)
    probe_file: str | None = _option("probe_file")
    sampling_freq_hz: float | None = _option("sampling_freq_hz", ge=1e5, le=1e9)
    center_freq_hz: float | None = _option("center_freq_hz", ge=5e5, le=5e7)
    pitch_m: float | None = _option("pitch_m", ge=2e-5, le=2e-3)
    element_count: int | None = _option("element_count", ge=8, le=1024)
    sound_speed_m_s: float | None = _option("sound_speed_m_s", ge=900, le=2500)
    start_time_s: float | None = _option("start_time_s", ge=-1e-3, le=1e-3)
    steering_rad: float | None = _option("steering_rad", ge=-0.8, le=0.8)
    demod_freq_hz: float | None = _option("demod_freq_hz", gt=0, le=5e7)

    @model_validator(mode="after")
    def _one_way_to_choose(self) -> "ReadOptions":
        if self.wave is not None and self.angle_rad is not None:
            raise ValueError("wave: give either wave or angle_rad, not both")
        return self

    def check_angle(self, angles_rad: Sequence[float]) -> None:
        """Refuse an `angle_rad` that is more than one step outside the waves' angles."""
        least, most = min(angles_rad), max(angles_rad)
        margin_rad = max((most - least) / max(len(angles_rad) - 1, 1), _SAME_ANGLE_RAD)
        if self.angle_rad is None or least - margin_rad <= self.angle_rad <= most + margin_rad:
            return
        span = f"{least:.3g}" if least == most else f"{least:.3g} to {most:.3g}"
        raise InputError(
            f"angle_rad: no wave was sent at {self.angle_rad:g} rad, only at {span}. If the "
            "recording's angle is wrong, correct it with steering_rad (--steering-rad)"
        )

    @property
    def overrides(self) -> dict[str, float]:
        """The given fields of an `Acquisition`."""
        values = self.model_dump(exclude={"scan", "wave", "probe_file", "element_count"})
        values["angle_rad"] = values.pop("steering_rad")
        return {name: value for name, value in values.items() if value is not None}
