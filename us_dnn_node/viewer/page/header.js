// The choice of model, and the recorder.

import { withoutControl } from "./controls.js";
import { element, fileName, isOn, set, turn, write } from "./drawing.js";
import { allow } from "./messages.js";

export class Header {
  #link;
  #onModel;
  #loading = "";

  // `onModel()` is called when another model is asked for.
  constructor(link, onModel) {
    this.#link = link;
    this.#onModel = onModel;
    element("model").onclick = () => this.#openList(element("models").hidden);
    addEventListener("keydown", (event) => {
      if (event.key === "Escape") this.#openList(false);
    });
    element("record").onclick = (event) => link.ask(isOn("record") ? "finish" : "record", event);
  }

  reply(action) {
    if (action === "model") this.#loading = "";
  }

  show(view) {
    this.#showModels(view);
    this.#showRecording(view);
  }

  #openList(isOpen) {
    set(element("models"), { hidden: !isOpen });
    set(element("model"), { ariaExpanded: String(isOpen) });
  }

  #showModels(view) {
    const { model, limits, status } = view;
    const isReal = limits?.source !== "simulated" || limits.rehearsal;
    const obstacle =
      withoutControl(view) ||
      (!model && "The dnn node has not yet said which model it has.") ||
      (this.#loading && `Wait until ${fileName(this.#loading)} has loaded.`) ||
      (status?.armed && isReal && "Disarm the robot before you change the model.");
    allow(element("model"), element("models").hidden && obstacle);
    if (!model) return;
    write("model-name", this.#loading ? "loading…" : fileName(model.name));
    const list = element("models");
    for (const name of model.all) {
      const button =
        [...list.children].find(({ value }) => value === name) ??
        list.appendChild(this.#choice(name));
      set(button, { ariaPressed: String(name === model.name) });
      allow(button, obstacle);
    }
  }

  #choice(name) {
    const onclick = (event) => {
      this.#loading = name;
      this.#openList(false);
      element("model").focus();
      this.#onModel();
      this.#link.ask("model", event, { model: name });
    };
    return Object.assign(document.createElement("button"), {
      value: name,
      title: name,
      textContent: fileName(name),
      onclick,
    });
  }

  #showRecording(view) {
    const { recording, recorder } = view;
    const { state, path, frames, problem } = recording ?? {};
    const counted = (count) => `${count} ${count === 1 ? "frame" : "frames"}`;
    const texts = {
      running: `Recording ${counted(frames)} to ${path}`,
      saving: `Saving ${counted(frames)} to ${path}`,
      saved: frames
        ? `Saved ${counted(frames)} in ${path}`
        : `No frame came, so ${path} holds none.`,
      failed: `Recording failed: ${problem}`,
    };
    const isOthers = Boolean(recorder && !recording); // The launcher's, or that of us-dnn record.
    write(
      "recording",
      isOthers
        ? `Another recorder has taken ${counted(recorder.received ?? 0)}.`
        : (texts[state] ?? ""),
    );
    element("recording").classList.toggle(
      "failed",
      state === "failed" || (state === "saved" && !frames),
    );
    write("record", state === "running" ? "■ End recording" : "● Record");
    turn("record", state === "running");
    allow(
      element("record"),
      withoutControl(view) || (isOthers && "This run is already being recorded."),
    );
  }
}
