"""Which commands to send to MoveIt Servo, so that no motion is left waiting in the controller.

While commands keep coming, zeros too, Servo adds each one to its own last goal and never looks at
the arm. If the arm is paused or slow, that goal runs ahead of it, and the controller keeps the goal
until the arm can move again. Only silence makes Servo start from the measured joints, and only a
further command makes it tell the controller so. Every motion therefore ends in three steps: zeros,
silence, and a few more zeros, which put the controller's goal where the arm is.
"""

import math

_STOPPING_S = 0.25  # Zeros for this long, so that a short halt is not a restart for Servo.
_SETTLING_S = 0.15  # Silence beyond Servo's time-out, in which its last goals pass.
_CLEARING_ZEROS = 3  # More than one, since Servo may miss a message.


class CommandSchedule:
    """Ask `wants` on every tick. Times are in seconds on a steady clock."""

    def __init__(self, command_timeout_s: float) -> None:
        self._silence_s = command_timeout_s + _SETTLING_S
        self._moved_s = self._sent_s = -math.inf
        self._was_moving = False
        self._clearing_zeros_left = 0

    def in_motion(self, now_s: float) -> bool:
        """Return whether a motion, or the zeros that end it, are being sent."""
        return now_s - self._moved_s < _STOPPING_S

    def wants(self, now_s: float, *, moving: bool, paused: bool) -> bool:
        """Return whether to send this tick's command to an arm that may be `paused`."""
        if moving:
            self._moved_s, self._clearing_zeros_left = now_s, _CLEARING_ZEROS
        # A paused arm gets a single zero, so that it is cleared as early as possible.
        stopping = self._was_moving or (self.in_motion(now_s) and not paused)
        wanted = moving or stopping or self._is_clearing(now_s, paused=paused)
        self._was_moving = moving
        if wanted:
            self._sent_s = now_s
        return wanted

    def _is_clearing(self, now_s: float, *, paused: bool) -> bool:
        has_begun = self._clearing_zeros_left < _CLEARING_ZEROS
        is_due = has_begun or now_s - self._sent_s > self._silence_s
        if not (self._clearing_zeros_left and is_due):
            return False
        self._clearing_zeros_left -= 1
        if paused and not self._clearing_zeros_left:  # Someone may yet move it by hand.
            self._clearing_zeros_left = _CLEARING_ZEROS
        return True
