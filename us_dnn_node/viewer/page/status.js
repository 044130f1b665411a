// The box that gives the robot's state, its reason and the next step.

import { element, set, write } from "./drawing.js";
import { sentence, withdrawArming } from "./messages.js";

const READING_MS = 1000; // A reason stays for this long, so that it can be read.
const MOVING = ["tracking", "approaching", "searching"];

const DISCONNECTED = {
  silent: [
    "no word from the viewer node",
    "Wait a moment. If it lasts, check the computer that runs the pipeline.",
  ],
  ended: [
    "the pipeline has ended, or cannot be reached",
    "Start it again, and open the new address that it prints.",
  ],
  outdated: [
    "this tab belongs to an earlier run, and cannot stop the robot",
    "Open the new address that the terminal shows.",
  ],
  crowded: ["too many pages are open", "Close one of the other pages."],
};
const NO_GUARD = [
  "no word from the guard node",
  "Wait for it to start. If it does not, look in the terminal.",
];
const TAKE_CONTROL = {
  free: "Take control of the robot with this page.",
  taken: "Use the page that has control. This one can only stop.",
};

const unknown = ([reason, next_step]) => ({ state: "unknown", reason, next_step });

// Returns the guard's status, or the page's own where the guard's is missing or beside the point.
function statusOf({ status, control, replay, link, frames, dnn }) {
  if (link) return unknown(DISCONNECTED[link]);
  if (replay && !status?.armed) {
    const usual = replay.paused
      ? "Play, step or drag the slider."
      : "Pause, or drag the slider, to look at a frame.";
    const step =
      dnn?.problem && frames !== "fresh" ? "Choose a model that suits these frames." : usual;
    return {
      state: "replay",
      reason: "a replay moves no robot",
      next_step: control === "yours" ? step : "Take control to play or pause.",
    };
  }
  if (!status) return unknown(NO_GUARD);
  const needsControl =
    control !== "yours" && (status.next_service || status.cause === "no_heartbeat");
  if (!needsControl) return status;
  return { ...status, next_step: TAKE_CONTROL[control], next_service: "" };
}

export class StatusBox {
  shown = {};
  #shownAt = -Infinity;
  #lateAt = -Infinity;
  #movedAt = -Infinity;

  show(view) {
    const status = statusOf(view);
    const now = performance.now();
    if (status.cause === "late_input") this.#lateAt = now;
    if (this.#mayReplace(status, now)) this.#replace(status, now);
    // The box must never say "holding" of a probe that moves between the holds.
    const isHeldUp = this.shown.cause === "late_input" && this.shown.state === "holding";
    if (isHeldUp && MOVING.includes(status.state)) this.#movedAt = now;
    write("state", isHeldUp && now - this.#movedAt < READING_MS ? "stop-and-go" : this.shown.state);
  }

  #replace(status, now) {
    if (["state", "reason", "next_step"].some((key) => status[key] !== this.shown[key]))
      this.#shownAt = now;
    if (status.state === "fault" && this.shown.state !== "fault") withdrawArming();
    this.shown = status;
    set(element("status").dataset, { state: status.state });
    write("reason", status.reason && sentence(status.reason));
    write("next", status.next_step ? `Next: ${status.next_step}` : "");
    write("armed", status.armed ? "ARMED" : "");
  }

  // A busy computer makes the guard hold and go on many times a second. That is shown as one state.
  #mayReplace(status, now) {
    const { shown } = this;
    const changes = (key) => status[key] !== shown[key];
    const states = [status.state, shown.state];
    const isUrgent =
      changes("armed") ||
      changes("mode") ||
      (changes("state") &&
        ["fault", "jogging", "retracting", "unknown"].some((state) => states.includes(state)));
    if (isUrgent) return true;
    if (shown.cause === "late_input" && changes("cause") && now - this.#lateAt < READING_MS)
      return false;
    const setsOff = MOVING.includes(status.state) && !MOVING.includes(shown.state);
    return setsOff || now - this.#shownAt >= READING_MS;
  }
}
