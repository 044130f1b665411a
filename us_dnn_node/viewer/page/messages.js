// The line that gives the result of each click.

import { element, set, write } from "./drawing.js";

const DONE_MS = 8000; // After this, a success is old news. A refusal stays until the next click.

// For each action: what is being tried, as in "Could not ...", and what is said once it is done.
const WORDS = {
  stop: ["stop", "Stopped. The robot is disarmed."],
  take: ["take control", "This page has control."],
  leave: ["give up control", "This page only watches now."],
  arm: ["arm", "Armed to follow."],
  manual: ["arm", "Armed for jogging."],
  disarm: ["disarm", "Disarmed."],
  retract: ["retract", "Retract accepted. The probe lifts."],
  zero_force: ["zero the force sensor", "The force sensor is zeroed."],
  select: ["select that target", "The target is selected."],
  model: ["change the model", "The model is changed."],
  record: ["record", "Recording."],
  finish: ["end the recording", "The recording is ended."],
  nudge: ["nudge the phantom", "The phantom is nudged."],
  pause: ["pause", ""],
  resume: ["play", ""],
  step: ["step", ""],
  step_back: ["step back", ""],
  seek: ["go there", ""],
};

let failedStop = ""; // No other message may hide this one.
let latest = { tone: "", text: "" };
let timer;

export const sentence = (text) => (/[.!?]$/.test(text) ? text : `${text}.`);

// `tone` is done, busy or refused. The time tells a second click's answer from the first's.
export function tell(tone, text) {
  latest = text
    ? { tone, text: `${new Date().toLocaleTimeString("sv")}  ${text}` }
    : { tone: "", text };
  clearTimeout(timer);
  if (tone === "done") timer = setTimeout(() => tell("", ""), DONE_MS);
  show();
}

export function tellAsked(action) {
  const [attempt, done] = WORDS[action];
  if (done) tell("busy", `Asking to ${attempt}…`);
}

export function tellOutcome(action, refusal) {
  const [attempt, done] = WORDS[action];
  const text = refusal ? `Could not ${attempt}: ${sentence(refusal)}` : done;
  if (action === "stop") failedStop = refusal ? `${text} Use the robot's emergency stop.` : "";
  tell(refusal ? "refused" : "done", action === "stop" && refusal ? "" : text);
}

// Beside a fault, the news that the robot was armed would mislead.
export function withdrawArming() {
  if ([WORDS.arm, WORDS.manual].some(([, done]) => latest.text.endsWith(done))) tell("", "");
}

function show() {
  write("message", [failedStop, latest.text].filter(Boolean).join("\n"));
  set(element("message").dataset, { tone: failedStop ? "refused" : latest.tone });
}

// A button that cannot be used still takes a click, and answers it with `obstacle`.
export function allow(button, obstacle) {
  set(button, { ariaDisabled: String(Boolean(obstacle)) });
  set(button.dataset, { obstacle: obstacle || "" });
}

export const isAllowed = (button) => button.ariaDisabled !== "true";

addEventListener(
  "click",
  (event) => {
    const button = event.target.closest?.("button");
    if (!button || isAllowed(button)) return;
    event.stopPropagation();
    tell("refused", button.dataset.obstacle);
  },
  true,
);
