"""What a replay says about each frame that it sends, as JSON on `replay/frame`."""

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from us_dnn_node.errors import InputError

NOTES = "replay/frame"


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class LiveTarget(_Record):
    """A target that the servo node saw in the recorded run."""

    id: int = Field(ge=0, lt=2**31)
    x_m: float
    z_m: float
    area_m2: float = Field(ge=0)
    selected: bool


class LiveModel(_Record):
    """The model that imaged a frame in the recorded run."""

    name: str
    stand_in: str = ""
    """The value of dnn's `model` that gives it on this computer. Empty if none does."""
    is_same_file: bool = False
    """False if the stand-in is another version of a shipped model."""

    def explained(self, in_use: str) -> str:
        """Say how the model that a replay uses relates to this one."""
        if self.is_same_file:
            return f"Using the model {in_use!r}, as in the recorded run."
        if self.stand_in:
            return (
                f"Using the model {in_use!r}, as in the recorded run; its file has changed since."
            )
        return (
            f"Using the model {in_use!r}. The recorded run had {self.name!r:.200}, which is "
            "missing, changed or unusable here. If you have it, give it with --model."
        )


class FrameNote(_Record):
    """Where a replayed frame comes from, and what was made of it at the time."""

    stamp_ns: int
    """The stamp with which the frame is sent."""
    path: str
    index: int
    time_s: float
    """From the recording's first frame, as in the report."""
    wait_s: float
    """How long the replay will take to send the next frame."""
    recorded_s: float | None = None
    """The Unix time at which the frame was recorded. Only a bag has it."""
    model: LiveModel | None = None
    targets: list[LiveTarget] | None = None
    """None if the recording does not say what the servo node saw."""

    @classmethod
    def read(cls, text: str) -> "FrameNote":
        """Return the note in a message's text."""
        try:
            return cls.model_validate_json(text)
        except ValidationError:
            raise InputError("expected the JSON that a replay sends with each frame") from None
