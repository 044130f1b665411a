"""What the guard says of itself."""

from dataclasses import dataclass
from enum import Enum, IntEnum

from us_dnn_node.guard.causes import Cause, Problem, Step


class State(str, Enum):
    """The values of `ServoStatus.state`."""

    DISARMED = "disarmed"
    HOLDING = "holding"
    APPROACHING = "approaching"
    TRACKING = "tracking"
    SEARCHING = "searching"
    JOGGING = "jogging"
    RETRACTING = "retracting"
    FAULT = "fault"


class Mode(IntEnum):
    """What may move the probe. Each mode allows more than the last, and a fault only lowers it."""

    OFF = 0
    WATCH = 1
    """The probe moves only to back out of too much force."""
    PRESS = 2
    """The contact force is controlled."""
    MANUAL = 3
    """A person may also jog the probe."""
    FOLLOW = 4
    """The probe follows the target."""

    @property
    def code(self) -> str:
        """The value of `ServoStatus.mode`."""
        return self.name.lower()


@dataclass(frozen=True)
class Status:
    """The fields of a `ServoStatus`."""

    state: State
    mode: Mode
    cause: Cause
    reason: str
    step: Step

    @classmethod
    def of(cls, state: State, mode: Mode, why: Problem) -> "Status":
        """Return the status that has this problem's cause, reason and next step."""
        return cls(state, mode, why.cause, why.reason, why.step)

    @property
    def armed(self) -> bool:
        """Whether anything can move without anyone arming again."""
        return self.mode is not Mode.OFF or self.state is State.RETRACTING

    def continues(self, earlier: "Status | None") -> bool:
        """Return whether the state and the cause are as before, whatever the words."""
        return earlier is not None and (self.state, self.cause) == (earlier.state, earlier.cause)
