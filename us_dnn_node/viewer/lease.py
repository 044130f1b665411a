"""Which page has control, and which of its messages may move the robot."""

import asyncio
import math
import time
from dataclasses import dataclass, field
from typing import Annotated, Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field

from us_dnn_node.errors import InputError

_HELD_S = 0.15  # A hold or jog that is older would outlast the guard's time-out for it.
_ALIVE_S = 0.3  # An older heartbeat does not show that the person sees the present.
_CLICK_S = 0.5  # A person no longer expects an older click to move the robot.
_ABANDONED_S = 1.0  # After this silence, another page may take control.

Share = Annotated[float, Field(ge=-1, le=1)]
Action = Literal[
    "alive", "stop", "take", "leave",
    "arm", "manual", "disarm", "retract", "zero_force", "select",
    "pause", "resume", "step", "step_back", "seek",
    "model", "record", "finish", "nudge",
]  # fmt: skip
STARTING_ACTIONS = ("arm", "manual", "retract")
"""The actions that can set a stopped robot moving."""
_TIMELY_ACTIONS = (*STARTING_ACTIONS, "select", "zero_force", "nudge", "model")
"""The actions that can change how the robot moves. The others are as good late as on time."""


class Message(BaseModel):
    """What a page may say."""

    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, frozen=True)

    action: Action
    packet_time_s: float = 0.0
    """When the newest packet that the page has drawn was sent. The message is no older."""
    waited_s: float = 0.0
    """How long the click had waited for the page's script."""
    hold: bool = False
    jog: tuple[Share, Share, Share, Share, Share, Share] | None = None
    """Shares of the top speed, along and about the probe's axes."""
    target: int = Field(default=0, ge=0, lt=2**32)
    time_s: float = 0.0
    model: str = ""
    side: Share = 0.0


class Robot(Protocol):
    """The rest of the system. It is called on the server's thread, and must not block."""

    async def do(self, message: Message) -> None:
        """Carry out an action, or raise an `InputError` that says why not."""

    def signal(self, *, hold: bool, jog: tuple[float, ...] | None) -> None:
        """Pass on one sign of life from the page in control, and what it holds down."""

    def release(self) -> None:
        """Let go of all that the page in control held."""


@dataclass(eq=False)
class Page:
    """One connection."""

    packet_time_s: float = math.nan
    """When the packet that it has yet to answer was sent."""
    alive_s: float = field(default_factory=time.monotonic)
    replies: dict[str, str | None] = field(default_factory=dict)
    """Each finished action that it has yet to hear of, and the refusal, if any."""


class ControlLease:
    """Gives control only to a page that asks, so no watcher keeps an abandoned robot going."""

    def __init__(self, robot: Robot) -> None:
        self._robot = robot
        self._controller: Page | None = None
        self._stopped_s = -math.inf
        self._running: dict[asyncio.Task[None], Action] = {}

    def role(self, page: Page) -> str:
        """Return `yours`, `taken` or `free`."""
        if self._controller is page:
            return "yours"
        alive_s = self._controller.alive_s if self._controller else -math.inf
        return "taken" if time.monotonic() - alive_s < _ABANDONED_S else "free"

    def on_heartbeat(self, page: Page, heartbeat: Message) -> bool:
        """Take a page's answer to a packet; return whether it is the one that was awaited."""
        if heartbeat.packet_time_s != page.packet_time_s:
            return False
        page.packet_time_s, age_s = math.nan, time.monotonic() - heartbeat.packet_time_s
        if age_s <= _ALIVE_S:
            page.alive_s = time.monotonic()
            if self._controller is page:
                held = age_s <= _HELD_S
                self._robot.signal(
                    hold=held and heartbeat.hold, jog=heartbeat.jog if held else None
                )
        return True

    def on_action(self, page: Page, message: Message) -> None:
        """Start an action. The outcome goes to the page's `replies`."""
        action = message.action
        if action == "leave":
            self.leave(page)
            page.replies[action] = None
        elif refusal := self._refusal(page, message):
            page.replies[action] = refusal
        elif action == "take":
            if self._controller is not page:
                self._robot.release()
            self._controller, page.alive_s, page.replies[action] = page, time.monotonic(), None
        else:
            if action == "stop":
                self._stopped_s = time.monotonic()
            task = asyncio.create_task(self._do(page, message))
            self._running[task] = action
            task.add_done_callback(self._running.pop)

    async def stop(self) -> str | None:
        """Stop the robot, whichever page asks; return what went wrong, if anything."""
        self._stopped_s = time.monotonic()
        return await self._attempt(Message(action="stop"))

    def leave(self, page: Page) -> None:
        """Take control from a page, if it has it."""
        if self._controller is page:
            self._controller = None
            self._robot.release()

    def _refusal(self, page: Page, message: Message) -> str | None:
        if message.action == "stop":
            return None
        role = self.role(page)
        if message.action == "take":
            return "another page has control" if role == "taken" else None
        if role != "yours":
            return "this page does not have control; take control first"
        is_recent = 0 <= time.monotonic() - message.packet_time_s <= _CLICK_S
        if message.action in _TIMELY_ACTIONS and not (is_recent and message.waited_s <= _CLICK_S):
            return "the computer was busy and the click came too late; click again"
        if message.action in STARTING_ACTIONS and message.packet_time_s < self._stopped_s:
            return "Stop was pressed"
        busy = message.action in self._running.values()
        return "the last request is still under way" if busy else None

    async def _do(self, page: Page, message: Message) -> None:
        page.replies[message.action] = await self._attempt(message)

    async def _attempt(self, message: Message) -> str | None:
        try:
            await self._robot.do(message)
        except InputError as error:
            return str(error)
        return None
