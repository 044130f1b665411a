"""What a simulated data set holds, and what one scene of it is."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from pydantic import Field, model_validator

from us_dnn_node.acoustics.frame import MAX_WAVES, Frame
from us_dnn_node.acoustics.probe import Probe, shipped_name
from us_dnn_node.imaging.operating_range import ANY_PROBE, DEEPEST_WINDOW_M, OperatingRange
from us_dnn_node.settings import Settings
from us_dnn_node.simulation import pulse
from us_dnn_node.simulation.echoes import Shot
from us_dnn_node.simulation.sequences import usual_waves

Protocol = Literal["varied", "paper"]
PAPER_SOUND_SPEEDS_M_S = np.arange(1420.0, 1601.0, 10.0)

MIN_SPAN_M = 0.01  # A shorter span of depths would hold no whole cyst.
_SAMPLES_PER_CYCLE = 5  # Enough for the whole band of any pulse.


@dataclass(frozen=True, eq=False)
class Scene:
    """A frame, and its labels by their keys in the frame file."""

    frame: Frame
    labels: dict[str, Any] = field(default_factory=dict)


class SceneSet(Settings):
    """With an index, this fixes a scene. Without a probe, every scene draws its own."""

    seed: int = Field(ge=0)
    protocol: Protocol = "varied"
    probe: Probe | None = None
    min_depth_m: float = Field(default=0.03, ge=0, le=DEEPEST_WINDOW_M, description="in metres")
    max_depth_m: float = Field(default=0.08, gt=0, le=DEEPEST_WINDOW_M, description="in metres")
    focus_depth_m: float | None = Field(default=None, ge=1e-3, le=0.3, description="in metres")
    max_angle_rad: float = Field(default=0.0, ge=0, le=0.8, description="steering in radians")
    angles: int = Field(default=1, ge=1, le=75, description="waves in the target image")
    waves: int | None = Field(default=None, ge=1, le=MAX_WAVES, description="waves in a frame")
    crowded_share: float = Field(default=0.0, ge=0, le=1, description="of the varied scenes")

    @model_validator(mode="after")
    def _is_consistent(self) -> "SceneSet":
        if self.max_depth_m - self.min_depth_m < MIN_SPAN_M:
            raise ValueError(f"max_depth_m: should be {MIN_SPAN_M} m or more below min_depth_m")
        if self.max_angle_rad and self.protocol == "paper":
            raise ValueError("max_angle_rad: the paper's protocol has no steering")
        if self.crowded_share and self.protocol == "paper":
            raise ValueError("crowded_share: the paper's protocol has one cyst a scene")
        needs_probe = self.protocol == "paper" or self.angles > 1 or self.max_angle_rad
        if self.probe is None and (
            needs_probe or (self.min_depth_m, self.max_depth_m) != (0.03, 0.08)
        ):
            raise ValueError("probe: missing; depths and angles are set for one probe")
        if self.focus_depth_m is not None and (self.protocol != "paper" or self.angles > 1):
            raise ValueError("focus_depth_m: needs the paper protocol, and a single angle")
        if self.waves and (self.protocol == "paper" or self.max_angle_rad):
            raise ValueError("waves: needs the varied protocol, and no max_angle_rad")
        if needs_probe and self.probe is not None and self.probe.kind != "linear":
            raise ValueError("probe: must be linear for the paper protocol, angles or steering")
        return self

    @property
    def operating_range(self) -> OperatingRange:
        """The frames that a model trained on these scenes can be trusted with."""
        if self.probe is None:
            return ANY_PROBE.model_copy(update={"several_waves": self.waves != 1})
        waves = usual_waves(self.probe, self.waves)
        widest_rad = max(self.max_angle_rad, *(abs(wave.angle_rad) for wave in waves))
        is_paper = self.protocol == "paper"
        limits = OperatingRange.around(
            element_count=[self.probe.element_count],
            pitch_m=[self.probe.pitch_m],
            center_freq_hz=[pulse.echo_freq_hz(self.probe)],
            sound_speed_m_s=PAPER_SOUND_SPEEDS_M_S if is_paper else ANY_PROBE.sound_speed_m_s,
            angle_rad=[0 - widest_rad, widest_rad],
            window_m=(self.min_depth_m, self.max_depth_m),
        )
        return limits.model_copy(
            update={"arrays": (self.probe.kind,), "several_waves": len(waves) > 1}
        )

    def command(self, count: int) -> str:
        """Return the command line that writes the first `count` scenes."""
        options = self.model_dump(exclude_defaults=True)
        if self.probe is not None:
            options["probe"] = shipped_name(self.probe) or "probe.yaml"
        words = [f"--{name.replace('_', '-')} {value}" for name, value in options.items()]
        return " ".join([f"us-dnn simulate --out scenes --scenes {count}", *words])

    def quick_probe(self) -> Probe:
        """Return the probe, sampled no faster than its echoes need."""
        assert self.probe is not None
        rate_hz = _SAMPLES_PER_CYCLE * pulse.echo_freq_hz(self.probe)
        return self.probe.model_copy(update={"sampling_freq_hz": rate_hz})

    def shot(self, **medium: Any) -> Shot:
        """Return the shot over the set's depths."""
        return Shot(
            min_depth_m=self.min_depth_m,
            max_depth_m=self.max_depth_m,
            focus_depth_m=self.focus_depth_m,
            **medium,
        )
