"""What stands in the way of arming, retracting or zeroing."""

from collections.abc import Iterable
from dataclasses import replace

from us_dnn_node.guard.causes import STEPS, Cause, Reason, Step
from us_dnn_node.guard.inputs import Inputs
from us_dnn_node.guard.limits import GuardSettings

_RELEASED = Reason(Cause.HOLD_RELEASED, "the hold-to-run control is released")
_UNCALIBRATED = Reason(Cause.NO_CALIBRATION, "there is no calibration")
_UNZEROED = Reason(Cause.FORCE_NOT_ZEROED, "the force sensor has not been zeroed")
_WRONG_ZERO = Reason(Cause.FORCE_NOT_ZEROED, "the force sensor must be zeroed again")
_UNFIT = Reason(
    Cause.UNFIT_MODEL,
    "this model marks too much in real tissue to steer with; set allow_unfit_model to insist",
)
_NEEDS_REAL_ARM = Step("To follow live frames, launch with a real robot's profile.")
_JOGGED = Reason(Cause.JOGGING, "a jog is held")


class Readiness:
    """Reads the guard's inputs to find the obstacles. It changes nothing."""

    def __init__(self, inputs: Inputs, settings: GuardSettings, *, has_mount: bool) -> None:
        self.settings = settings
        self._inputs, self._needs_calibration = inputs, settings.is_real and not has_mount

    def to_arm(self, steady_s: float, *, manual: bool) -> list[Reason]:
        """Return all that prevents arming now, with the first thing to put right first."""
        late = self._inputs.late(self._inputs.needed, steady_s)
        jogged = [_JOGGED] if self._inputs.is_jogged(steady_s) else []
        return self._obstacles(late, manual=manual) + jogged

    def lasting(self, steady_s: float) -> list[Reason]:
        """Return the obstacles to arming that are worth showing: not those of a single tick."""
        late = [self._inputs.explain(dog, steady_s) for dog in self._inputs.often_late]
        return self._obstacles(late, manual=False)

    def to_retract(self, steady_s: float) -> list[Reason]:
        """Return all that prevents a retraction."""
        late = self._inputs.late([self._inputs.poses], steady_s)
        return _present(*self._with_robot(), *late, self.released(steady_s))

    def released(self, steady_s: float) -> Reason | None:
        """Return a complaint if motion needs the hold-to-run control, and nobody holds it."""
        is_held = self._inputs.holds.is_fresh(steady_s) or self._inputs.is_jogged(steady_s)
        return _RELEASED if self.settings.hold_to_run and not is_held else None

    def wrong_source(self) -> Reason | None:
        """Return a complaint if the frames are not of the kind that may steer."""
        source, wanted = self._inputs.source, self.settings.source
        if source == wanted:
            return None
        reason = f"the frames are {source}, and only {wanted} ones may steer"
        return Reason(Cause.WRONG_SOURCE, reason, _NEEDS_REAL_ARM if source == "live" else None)

    def unfit_model(self) -> Reason | None:
        """Return a complaint if the masks come from a method that may not steer."""
        return _UNFIT if self._inputs.is_unfit and not self.settings.allow_unfit_model else None

    def unzeroed(self) -> Reason | None:
        """Return a complaint if there is a force sensor, and it has no usable zero."""
        sensor = self._inputs.sensor
        if sensor.is_wrong:
            return _WRONG_ZERO
        return _UNZEROED if self.settings.force_sensor and not sensor.is_zeroed else None

    def _with_robot(self) -> list[Reason | None]:
        return [self._inputs.problem, _UNCALIBRATED if self._needs_calibration else None]

    def _obstacles(self, late: list[Reason], *, manual: bool) -> list[Reason]:
        inputs = self._inputs
        pull = inputs.sensor.pull(self.settings, lowering=not manual)
        # A missing heartbeat comes last, since opening the console supplies it.
        unwatched = [problem for problem in late if problem.cause is Cause.NO_HEARTBEAT]
        return _present(
            inputs.rival,
            self.wrong_source(),
            *self._with_robot(),
            *(problem for problem in late if problem not in unwatched),
            self.unzeroed(),
            inputs.sensor.excess(self.settings),
            pull and replace(pull, advice=STEPS[Cause.FORCE_NOT_ZEROED]),
            None if manual else self.unfit_model(),
            *unwatched,
        )


def explained(problems: Iterable[Reason]) -> str | None:
    """Return all these problems and the first step to take, or None if there are none."""
    if not (problems := list(problems)):
        return None
    return f"{'; '.join(problem.text for problem in problems)}. {problems[0].step.sentence}"


def _present(*problems: Reason | None) -> list[Reason]:
    return [problem for problem in problems if problem is not None]
