// A replay's buttons and slider. They show the place of the picture on show, not the driver's.

import { withoutControl } from "./controls.js";
import { element, seconds, set, write } from "./drawing.js";
import { allow, tell } from "./messages.js";

const SLIDER_KEYS = {
  ArrowLeft: "step_back",
  ArrowDown: "step_back",
  ArrowRight: "step",
  ArrowUp: "step",
};
const SETTLE_MS = 500; // After a seek, the slider waits this long for the picture to catch up.

export class Replay {
  #link;
  #unfreeze;
  #view = {};
  #isDragging = false;
  #resumesAfterDrag = false;
  #resumesAfterFreeze = false;
  #isSeeking = false;
  #wanted = null; // The newest place asked for, while an earlier seek is under way.
  #soughtAt = -Infinity;

  // `unfreeze()` lets the screen show new pictures again.
  constructor(link, unfreeze) {
    this.#link = link;
    this.#unfreeze = unfreeze;
    element("play").onclick = (event) =>
      this.#ask(this.#view.replay.paused ? "resume" : "pause", event);
    for (const id of ["step", "step_back"]) element(id).onclick = (event) => this.#ask(id, event);
    this.#wireSlider(element("seek"));
    this.#wireTime(element("time"));
  }

  // A frozen picture pauses the replay, so that Step goes on from the frame on show.
  freeze(isFrozen) {
    if (isFrozen && this.#isPlaying) {
      this.#resumesAfterFreeze = true;
      this.#link.ask("pause");
    } else if (!isFrozen && this.#resumesAfterFreeze) {
      this.#resumesAfterFreeze = false;
      this.#link.ask("resume");
    }
  }

  // Ends a freeze, and stays at its frame.
  endFreeze() {
    this.#resumesAfterFreeze = false;
    this.#unfreeze();
  }

  reply(action) {
    if (action !== "seek") return;
    this.#isSeeking = false;
    this.#soughtAt = performance.now();
    if (this.#wanted !== null) this.#seek(this.#wanted);
  }

  show(view, frame) {
    this.#view = view;
    const { replay } = view;
    set(element("replay"), { hidden: !replay });
    if (!replay) return;
    const obstacle = withoutControl(view);
    for (const id of ["play", "step", "step_back"]) allow(element(id), obstacle);
    write("play", replay.paused ? "▸ Play" : "Pause");
    write("duration", `of ${seconds(replay.duration_s)} s`);
    // With no new picture, as when the model refuses the frames, the slider must still move.
    const timeS = view.frames === "silent" ? replay.time_s : (frame?.note?.time_s ?? replay.time_s);
    const isSettled =
      !this.#isDragging && !this.#isSeeking && performance.now() - this.#soughtAt > SETTLE_MS;
    set(element("seek"), {
      max: String(replay.duration_s),
      ariaDisabled: String(Boolean(obstacle)),
    });
    if (isSettled) set(element("seek"), { valueAsNumber: timeS });
    if (document.activeElement !== element("time")) set(element("time"), { value: seconds(timeS) });
  }

  get #isPlaying() {
    return this.#view.control === "yours" && this.#view.replay?.paused === false;
  }

  #ask(action, event) {
    this.endFreeze();
    this.#soughtAt = -Infinity;
    this.#link.ask(action, event);
  }

  // One seek is under way at a time, and only the newest place waits for it.
  #seek(timeS) {
    this.endFreeze();
    this.#wanted = this.#isSeeking ? timeS : null;
    if (this.#isSeeking) return;
    this.#isSeeking = true;
    this.#link.ask("seek", null, { time_s: timeS });
  }

  #wireSlider(slider) {
    slider.oninput = () => this.#seek(Math.min(slider.valueAsNumber, this.#view.replay.duration_s));
    slider.onpointerdown = () => {
      this.#isDragging = true;
      this.#resumesAfterDrag = this.#isPlaying;
      if (this.#resumesAfterDrag) this.#link.ask("pause");
    };
    // Not the slider's change event, which never comes if a drag ends where it began.
    for (const name of ["pointerup", "pointercancel", "blur"]) {
      addEventListener(name, () => {
        if (this.#resumesAfterDrag) this.#link.ask("resume");
        this.#isDragging = this.#resumesAfterDrag = false;
      });
    }
    slider.onkeydown = (event) => {
      if (!SLIDER_KEYS[event.key]) return;
      event.preventDefault();
      this.#ask(SLIDER_KEYS[event.key], event);
    };
  }

  #wireTime(field) {
    field.onfocus = () => field.select();
    field.onkeydown = (event) => {
      if (event.key !== "Enter") return;
      const timeS = Number(field.value.replace(",", ".").replace(/s\s*$/, "").trim() || NaN);
      field.blur();
      if (!Number.isFinite(timeS))
        return tell("refused", "Type the time in seconds, such as 12.5.");
      if (this.#isPlaying) this.#link.ask("pause");
      this.#seek(timeS);
    };
  }
}
