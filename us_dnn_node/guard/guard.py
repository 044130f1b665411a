"""The last word on motion: the armed state, limits and time-outs."""

import math
from dataclasses import replace

import numpy as np

from us_dnn_node.geometry.mount import Mount
from us_dnn_node.geometry.pose import Vector
from us_dnn_node.guard.causes import STEPS, Cause, Reason
from us_dnn_node.guard.force.contact import Contact
from us_dnn_node.guard.force.lift import LONGEST_CHECK_M, ZERO_ERROR_N, Lift, Purpose
from us_dnn_node.guard.force.sensor import TOUCH_N
from us_dnn_node.guard.inputs import Arrival, Inputs, Watchdog
from us_dnn_node.guard.limits import GuardSettings, Wanted
from us_dnn_node.guard.obedience import FAST_GAIN, Obedience, Response
from us_dnn_node.guard.readiness import Readiness, explained
from us_dnn_node.guard.status import Latch, Mode, State, Status
from us_dnn_node.guard.target.following import Following, Verdict
from us_dnn_node.guard.travel import Travel

_STOPPING_S = 0.1  # This allows for the pose's age and the arm's lag at a travel limit.
_FASTEST_EXCESS = 2.0  # A lift allows for an arm this many times too fast for any other use.

_RETRACTED = Reason(Cause.RETRACTED, "retracted")
_IN_CONTACT = "the probe is still in contact; retract it first"
_CAUGHT = Reason(Cause.FORCE_LIMIT, "the probe is caught")
_STALLED = Reason(Cause.LATE_INPUT, "the guard itself was held up for longer than fault_after_s")
_CHECKING_ZERO = Reason(Cause.CHECKING_FORCE, "lifting a little, to check the force sensor's zero")
_CHECKING_TOUCH = Reason(Cause.CHECKING_FORCE, "checking that the force comes from a surface")
_APPROACHING = Reason(Cause.APPROACHING, "lowering the probe until it touches")
_APPROACHING_AGAIN = Reason(Cause.APPROACHING, f"contact was lost; {_APPROACHING.text}")
_JOGGING = Reason(Cause.JOGGING, "moving as a person asks")
_MANUAL = Reason(Cause.MANUAL, "manual control")


class Guard:
    """Turns requests into commands. All motion is ramped, but a stop is zero at once."""

    def __init__(self, settings: GuardSettings, mount: Mount | None = None) -> None:
        self.inputs = Inputs(settings, mount or Mount())
        self.readiness = Readiness(self.inputs, settings, has_mount=mount is not None)
        self._settings = settings
        self._mode = Mode.FOLLOW if settings.start_armed else Mode.OFF
        self._is_starting = settings.start_armed
        """Whether a simulation is still waiting for its other nodes, which is no fault."""
        self._latch, self._following, self._travel = Latch(), Following(), Travel()
        self._obedience, self._response = Obedience(), Response()
        self._contact = Contact()
        self._lift: Lift | None = None
        self._command = np.zeros(6)
        self._step_s: float | None = None

    @property
    def wrench(self) -> Vector:
        """The force and the torque on the probe, in its own axes."""
        return self.inputs.sensor.wrench(self._settings)

    @property
    def _pressing_n(self) -> float:
        return -float(self.inputs.sensor.force_n(self._settings)[2])

    def configure(self, settings: GuardSettings) -> None:
        """Take new limits. A lower speed is reached within the acceleration limit."""
        self._settings = self.readiness.settings = settings
        self.inputs.configure(settings)

    def on_targets(
        self,
        source: str,
        arrival: Arrival,
        target: tuple[int, float] | None,
        *,
        chosen: bool = False,
        has_others: bool = False,
        frozen: bool = False,
        unfit: bool = False,
    ) -> None:
        """Take a `TargetArray`. `target` is the id and the x of the selected target, if any."""
        inputs = self.inputs
        if inputs.on_mask(source, arrival, frozen=frozen, unfit=unfit):
            stamp_s = arrival.stamp_s - inputs.mount.image_delay_s
            problem = self._following.see(
                None if self.readiness.unfit_model() else target,
                stamp_s,
                inputs.history.at(stamp_s),
                self._settings,
                chosen=chosen,
                has_others=has_others,
                following=self._mode is Mode.FOLLOW,
            )
            self._fault(problem, Mode.PRESS)
        self._fault(self.readiness.wrong_source(), Mode.WATCH)

    def arm(self, steady_s: float, *, manual: bool = False) -> str | None:
        """Arm, to follow or only to be jogged; or return all that prevents it."""
        if self._is_retracting:
            return "the probe is retracting. Wait until it has lifted."
        if refusal := explained(self.readiness.to_arm(steady_s, manual=manual)):
            return refusal
        mode, pose = Mode.MANUAL if manual else Mode.FOLLOW, self.inputs.pose
        if mode is not self._mode or not self._following.is_bound:
            self._following.restart(pose)
        if mode is not self._mode:
            if self._mode < Mode.PRESS or not self._contact.is_touching:
                self._contact = Contact(pose, self._pressing_n, self._travel.way_back_m(pose))
            self._mode, self._is_starting = mode, False
            self._latch.clear()
            self._travel.restart(pose)
            self._response = Response()
        return None

    def disarm(self, reason: str) -> None:
        """Stop all motion until armed again. A fault stays on show."""
        self._latch.note_stop(Reason(Cause.STOPPED, reason))
        self._mode, self._lift = Mode.OFF, None

    def retract(self, steady_s: float) -> str | None:
        """Lift the probe, from any state, and disarm; or return what prevents it."""
        refusal = explained(self.readiness.to_retract(steady_s))
        if refusal is None and not self._is_retracting:
            self._latch.note_stop(_RETRACTED)
            self._start_lift(Purpose.RETRACT, self._settings.retract_m)
        return refusal

    def zero_force(self, steady_s: float) -> str | None:
        """Zero the force sensor, or return what prevents it."""
        if not self._settings.force_sensor:
            return "there is no force sensor"
        if self._mode is not Mode.OFF or self._lift is not None:
            return "the arm is armed; stop it first"
        inputs, is_pressing = self.inputs, self._pressing_n >= TOUCH_N
        return (
            explained(inputs.late(inputs.sensing, steady_s))
            or (_IN_CONTACT if is_pressing and self._travel.is_at_contact(inputs.pose) else None)
            or inputs.sensor.zero(self._settings)
        )

    def step(self, steady_s: float) -> tuple[Vector, Status]:
        """Return the linear and angular velocity to command now, in the probe frame, and why."""
        inputs, settings = self.inputs, self._settings
        elapsed_s = 0.0 if self._step_s is None else steady_s - self._step_s
        # A late tick earns no larger change of speed than two timely ones.
        dt_s, self._step_s = min(elapsed_s, 2 / settings.rate_hz), steady_s
        inputs.watch(steady_s, elapsed_s)
        if not (settings.is_real or inputs.sensor.is_zeroed):  # The simulated probe starts free.
            inputs.sensor.is_checked = inputs.sensor.zero(settings) is None
        inputs.sensor.watch(inputs.pose, settings)
        if self._mode <= Mode.WATCH and self._lift is None:
            self._obedience.restart()
        elif inputs.poses.is_fresh(steady_s):
            commanded_s = min(elapsed_s, _STOPPING_S)  # The robot times a command out.
            self._response.note(inputs.pose, self._command, steady_s, commanded_s)
            self._obedience.note(inputs.pose, self._command, self._response.gain, commanded_s)
        else:
            self._response = Response()
        if self._mode is not Mode.OFF:
            self._look_for_faults(steady_s, elapsed_s)
        if self._lift is None:
            self._latch.note_root_cause(inputs.problem or inputs.rival, steady_s)

        if self._lift is not None and self._is_retracting:
            wanted, status = self._retract_further(self._lift, steady_s)
        elif self._mode >= Mode.PRESS:
            wanted, status = self._move_armed(steady_s, dt_s)
        else:
            wanted, status = Wanted(), self._latched_status(steady_s)
        self._command = self._obedience.allowed(
            wanted.next_twist(self._command, settings, dt_s), dt_s
        )
        return self._command, status

    def _retract_further(self, lift: Lift, steady_s: float) -> tuple[Wanted, Status]:
        inputs, limits = self.inputs, self._settings
        is_asked = lift.purpose is Purpose.RETRACT
        problem = (
            inputs.problem
            or inputs.silent([inputs.poses], steady_s, limits.fault_after_s)
            or self._obedience.problem
            or (_CAUGHT if -self._pressing_n > limits.max_axial_force_n else None)
            or (self.readiness.released(steady_s) if is_asked else None)
        )
        why = "on request" if is_asked else self._latch.why.text
        if problem:
            reason = f"the probe was not fully lifted ({why}): {problem.text}"
            self._lift = None
            self._latch.note_fault(replace(problem, text=reason), steady_s)
            return Wanted(), self._latched_status(steady_s)
        speed_m_s = self._lifting_m_s(lift)
        if speed_m_s is None:
            return Wanted(), self._latched_status(steady_s)
        cause = Cause.RETRACTING if is_asked else self._latch.why.cause
        lifting = Reason(cause, f"lifting the probe: {why}", STEPS[Cause.RETRACTING])
        wanted = Wanted(depth_m_s=speed_m_s if inputs.poses.is_fresh(steady_s) else None)
        return wanted, Status.of(State.RETRACTING, self._mode, lifting)

    def _move_armed(self, steady_s: float, dt_s: float) -> tuple[Wanted, Status]:
        inputs, settings, contact = self.inputs, self._settings, self._contact
        waits = [
            *inputs.late(inputs.sensing + inputs.supervising, steady_s),
            self.readiness.unzeroed(),
            self.readiness.released(steady_s),
        ]
        if wait := next(filter(None, waits), None):
            self._following.interrupt()
            return Wanted(), self._armed_status(State.HOLDING, wait, steady_s)
        is_jogged = self._mode > Mode.PRESS and inputs.is_jogged(steady_s)
        if is_jogged:
            self._mode = Mode.MANUAL
            contact.allow_descent()
        is_following = self._mode is Mode.FOLLOW
        without_target = State.APPROACHING if is_following else State.HOLDING

        may_press = is_following or contact.is_felt or (is_jogged and inputs.jog[2] > 0)
        if may_press and settings.force_sensor and not (self._lift or inputs.sensor.is_checked):
            self._lift = Lift(Purpose.CHECK_ZERO, inputs.pose, LONGEST_CHECK_M)
        if self._lift is not None:
            wanted = Wanted(depth_m_s=self._check_zero(self._lift))
            return wanted, self._armed_status(without_target, _CHECKING_ZERO, steady_s)

        if is_jogged:
            depth_m_s = self._pressing_m_s(inputs.jog[2], steady_s, dt_s)
            wanted = Wanted(inputs.jog[:2], depth_m_s, inputs.jog[3:])
            return wanted, self._armed_status(State.JOGGING, _JOGGING, steady_s)
        needs_contact = is_following and settings.force_sensor
        approach_m_s = settings.approach_speed_m_s if needs_contact else 0.0
        wanted = Wanted(depth_m_s=self._pressing_m_s(approach_m_s, steady_s, dt_s))
        if contact.is_felt and not contact.is_touching:
            state, why = without_target, _CHECKING_TOUCH
        elif not is_following:
            state, why = State.HOLDING, _MANUAL
        elif needs_contact and not contact.is_touching:
            state = State.APPROACHING
            why = _APPROACHING_AGAIN if contact.was_proved else _APPROACHING
        else:
            state, why, sideways_m_s = self._follow(steady_s, dt_s)
            wanted = wanted._replace(sideways_m_s=sideways_m_s)
        return wanted, self._armed_status(state, why, steady_s)

    def _follow(self, steady_s: float, dt_s: float) -> Verdict:
        inputs = self.inputs
        waits = [*inputs.late(inputs.steering, steady_s), self.readiness.unfit_model()]
        if wait := waits[0]:
            self._following.interrupt()
            return Verdict(State.HOLDING, wait, None)
        self._is_starting = False
        verdict = self._following.step(
            inputs.request, inputs.pose, self._obedience.pending, self._settings, dt_s
        )
        if verdict.state is State.FAULT:
            self._fault(verdict.why, Mode.PRESS)
        return verdict

    def _pressing_m_s(self, asked_m_s: float, steady_s: float, dt_s: float) -> float | None:
        """Return the speed in depth, from the force and from the approach or jog that is asked."""
        contact, pose, settings = self._contact, self.inputs.pose, self._settings
        following = self._mode is Mode.FOLLOW
        contact.feel(self._pressing_n, pose, settings, steady_s, dt_s, following=following)
        if contact.is_touching:
            self._travel.note_contact(pose)
        return contact.speed_m_s(asked_m_s, self._obedience.pending[2], settings, dt_s)

    def _check_zero(self, lift: Lift) -> float | None:
        """Lift until the probe is surely free, and then see that the sensor reads nothing."""
        sensor, speed_m_s = self.inputs.sensor, self._lifting_m_s(lift)
        if speed_m_s is None:
            reading_n = sensor.steady_pressing_n(self._settings)
            sensor.is_checked = abs(reading_n) < ZERO_ERROR_N
            if not sensor.is_checked:
                reason = (
                    f"the force sensor reads {reading_n:.1f} N with the probe lifted, so it has "
                    "drifted, or was zeroed while the probe was pressing"
                )
                self._fault(Reason(Cause.FORCE_UNPROVED, reason))
        return speed_m_s

    def _lifting_m_s(self, lift: Lift) -> float | None:
        """Return a lift's speed, or end the lift and return None."""
        inputs, settings = self.inputs, self._settings
        excess = min(max(self._response.gain / FAST_GAIN, 1), _FASTEST_EXCESS)
        pending_m = -self._obedience.pending[2] * excess
        speed_m_s = lift.speed_m_s(
            inputs.pose,
            max(pending_m, 0),
            inputs.sensor.steady_pressing_n(settings),
            settings.max_acceleration_m_s2,
        )
        if speed_m_s is None:
            self._lift = None
            self._travel.note_free()
            inputs.sensor.note_free(settings)
        return speed_m_s

    def _look_for_faults(self, steady_s: float, elapsed_s: float) -> None:
        inputs, limits = self.inputs, self._settings
        silence_s = math.inf if self._is_starting else limits.fault_after_s

        def silent(watchdogs: list[Watchdog]) -> Reason | None:
            return inputs.silent(watchdogs, steady_s, silence_s)

        self._fault(inputs.problem or silent(inputs.sensing))
        self._fault(inputs.rival, Mode.WATCH)
        if self._mode is not Mode.OFF:
            self._look_at_force()
        self._fault(silent(inputs.supervising), Mode.WATCH)
        self._fault(silent(inputs.steering), Mode.PRESS)
        self._fault(_STALLED if elapsed_s > silence_s else None, Mode.PRESS)
        if not inputs.poses.is_fresh(steady_s):
            return

        coasting = self._command * _STOPPING_S
        if problem := self._travel.problem(inputs.pose, coasting, limits):
            is_spent = self._travel.distance_m(inputs.pose, coasting) >= limits.max_travel_m
            self._fault(
                problem, Mode.WATCH if is_spent and self._mode is Mode.PRESS else Mode.PRESS
            )
        self._fault(self._contact.problem(coasting[2], limits), Mode.WATCH)

        if self._is_starting and self._obedience.problem:
            self._obedience.restart()  # The simulated arm has not found the commands yet.
        self._fault(self._obedience.problem or self._response.problem, Mode.WATCH)

    def _look_at_force(self) -> None:
        sensor, limits = self.inputs.sensor, self._settings
        is_lowering = self._command[2] > 0 and not self._contact.is_felt
        if problem := sensor.excess(limits):
            self._fault(problem)
            self._start_lift(Purpose.BACK_OUT, limits.back_out_m)
        elif self._lift is None and (problem := sensor.pull(limits, lowering=is_lowering)):
            self._fault(problem)
            if is_lowering or self._contact.was_proved:
                self._start_lift(Purpose.RELEASE_PULL, limits.back_out_m)

    def _fault(self, problem: Reason | None, remaining: Mode = Mode.OFF) -> None:
        """Latch the fault if it restricts motion further. `remaining` may still move the probe."""
        if problem is None or remaining >= self._mode:
            return
        if remaining is Mode.PRESS:
            problem = self._response.added_to(problem)
        self._latch.note_fault(problem, self._step_s or 0.0)
        self._lift = None
        self._mode = remaining if self._contact.has_felt else Mode.OFF
        self.inputs.sensor.is_wrong |= problem.cause is Cause.FORCE_UNPROVED

    def _start_lift(self, purpose: Purpose, distance_m: float) -> None:
        self._travel.note_lift(self.inputs.pose)
        self._lift = Lift(purpose, self.inputs.pose, distance_m)
        self._mode, self._command = Mode.OFF, np.zeros(6)

    @property
    def _is_retracting(self) -> bool:
        return self._lift is not None and self._mode is Mode.OFF

    def _armed_status(self, state: State, why: Reason, steady_s: float) -> Status:
        if self._latch.is_fault:
            return self._latched_status(steady_s)
        return Status.of(state, self._mode, self._response.added_to(why))

    def _latched_status(self, steady_s: float) -> Status:
        obstacles = self.readiness.lasting(steady_s)
        return self._latch.status(self._mode, obstacles, needs_zero=self.inputs.sensor.is_wrong)
