"""What a user may supply when a recording is read."""

from collections.abc import Sequence
from typing import Any

from pydantic import Field, model_validator

from us_dnn_node.acoustics import frame as bounds
from us_dnn_node.acoustics.frame import Frame
from us_dnn_node.acoustics.pulse_inversion import sum_inverted_pairs
from us_dnn_node.acoustics.waves import Wave, straightest
from us_dnn_node.errors import InputError
from us_dnn_node.recordings.option_table import READ_OPTIONS
from us_dnn_node.recordings.recording import chosen
from us_dnn_node.settings import Settings

_SAME_ANGLE_RAD = 0.01  # About half a degree, which allows for a rounded value.


def _option(name: str, **limits: Any) -> Any:
    return Field(default=None, description=READ_OPTIONS[name][1], **limits)


class ReadOptions(Settings):
    """Which wave to take, and settings that fill in or replace those of the file."""

    scan: int | None = _option("scan", ge=0)
    wave: int | None = _option("wave", ge=0)
    angle_rad: bounds.AngleRad | None = _option("angle_rad")
    probe_file: str | None = _option("probe_file")
    sampling_freq_hz: bounds.SamplingFreqHz | None = _option("sampling_freq_hz")
    center_freq_hz: bounds.CenterFreqHz | None = _option("center_freq_hz")
    pitch_m: bounds.PitchM | None = _option("pitch_m")
    radius_m: bounds.RadiusM | None = _option("radius_m")
    element_count: bounds.ElementCount | None = _option("element_count")
    sound_speed_m_s: bounds.SoundSpeedMS | None = _option("sound_speed_m_s")
    start_time_s: bounds.StartTimeS | None = _option("start_time_s")
    steering_rad: bounds.AngleRad | None = _option("steering_rad")
    demod_freq_hz: float | None = _option("demod_freq_hz", gt=0, le=bounds.MAX_FREQ_HZ)

    @model_validator(mode="after")
    def _one_way_to_choose(self) -> "ReadOptions":
        if self.wave is not None and self.angle_rad is not None:
            raise ValueError("wave: give either wave or angle_rad, not both")
        return self

    def wave_numbers(self, angles_rad: Sequence[float]) -> list[int]:
        """Return which to take of the waves with these angles. By default, that is all."""
        if self.wave is not None:
            return [chosen("wave", self.wave, len(angles_rad))]
        if self.angle_rad is None:
            return list(range(len(angles_rad)))
        self._check_angle(angles_rad)
        misses_rad = [abs(angle_rad - self.angle_rad) for angle_rad in angles_rad]
        return [misses_rad.index(min(misses_rad))]

    def corrected(self, waves: Sequence[Wave]) -> list[Wave]:
        """Return the waves that were taken, to go with `start_time_s` and `steering_rad`."""
        if self.steering_rad is not None:
            if len(waves) > 1:
                raise InputError(
                    f"steering_rad: it corrects one wave, but the frame has {len(waves)}; "
                    "choose one with wave (--wave)"
                )
            waves = [waves[0].changed(angle_rad=self.steering_rad)]
        if self.start_time_s is not None:  # It counts from when the straightest wave leaves.
            zero_s = straightest(waves).delay_s
            waves = [wave.changed(delay_s=wave.delay_s - zero_s) for wave in waves]
        return list(waves)

    def applied_to(self, frame: Frame) -> Frame:
        """Return a complete frame as these options ask, with pulse-inversion pairs summed."""
        if self.wave is not None or self.angle_rad is not None or self.overrides:
            waves = frame.geometry.waves
            numbers = self.wave_numbers([wave.angle_rad for wave in waves])
            frame = Frame.of_waves(
                frame.transmits[numbers],
                frame.acquisition.changed(**self.overrides | {"angle_rad": 0.0}),
                self.corrected([waves[number] for number in numbers]),
            )
        return sum_inverted_pairs(frame)

    def _check_angle(self, angles_rad: Sequence[float]) -> None:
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
