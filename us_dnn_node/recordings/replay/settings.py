"""A replay's settings, apart from the player so that a live driver loads no library for bags."""

from pydantic import Field

from us_dnn_node.recordings.options import ReadOptions


class PlaybackSettings(ReadOptions):
    """The driver's parameters for a recording."""

    path: str | None = Field(default=None, description="the frame file or bag, if source is file")
    loop: bool = Field(default=True, description="start again after the last frame")
    rate: float = Field(default=1.0, ge=0.01, le=1000, description="times the recording's speed")
    offset_s: float = Field(default=0.0, ge=0, description="seconds to skip at each pass's start")
    paused: bool = Field(default=False, description="wait for replay/resume or replay/step")
    lossless: bool = Field(default=False, description="wait until dnn has imaged each frame")
    clock: bool = Field(default=False, description="keep the recorded stamps, and publish /clock")
    exit_at_end: bool = Field(default=False, description="play once, then end the node")
    recorded_model: bool = Field(
        default=False, description="have dnn use the model that was live at each frame of a bag"
    )
    recorded_depth: bool = Field(
        default=False, description="have dnn use the max_depth_m that was live in a bag"
    )
    listeners: int = Field(
        default=1, ge=0, description="subscribers to wait for; after the first, for 10 s"
    )
    rate_hz: float = Field(
        default=30.0,
        ge=0.1,
        le=1000,
        description="frames a second; under 10 trips the guard's time-out",
    )
