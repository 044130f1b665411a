"""What the guard says of itself."""

from dataclasses import dataclass
from enum import Enum

MANUAL = "manual control"
"""How the reason begins while the probe moves only when jogged."""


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


@dataclass(frozen=True)
class Status:
    """A state and its cause."""

    state: State
    reason: str
    armed: bool = True
    """Whether anything can move without anyone arming again."""

    def continues(self, earlier: "Status | None") -> bool:
        """Say whether state and cause are as before. What follows a semicolon comes and goes."""
        return earlier is not None and self._essence == earlier._essence

    @property
    def _essence(self) -> tuple[State, str, bool]:
        return self.state, self.reason.partition(";")[0], self.armed

    @property
    def may_follow(self) -> bool:
        """Whether the probe may be following a target, whose selection must then not change."""
        manual = self.state is State.JOGGING or self.reason.startswith(MANUAL)
        return self.armed and not manual and self.state not in (State.FAULT, State.RETRACTING)
