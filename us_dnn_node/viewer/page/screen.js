// The two images and the sonographer's tools: grey map, freeze, cine, calliper and snapshot.

import { agreement, caption, sourceName, unfitWarning } from "./captions.js";
import { element, isOn, mm, plainKey, set, turn, write } from "./drawing.js";
import { sentence, tell } from "./messages.js";
import { Scan, gapTo, span } from "./scan.js";
import { saveSnapshot } from "./snapshot.js";

const CINE_FRAMES = 150; // Five seconds, which hold a whole breath.
const CLICK_MARGIN_M = 2e-3; // A moving target is hard to hit.
const KEY_STEP_M = 0.1e-3; // The calliper shows tenths of a millimetre.
const KEYS = { f: "freeze", c: "calliper", o: "overlays", s: "snapshot" };
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const TROUBLES = {
  none: "Waiting for frames",
  silent: "No new frames",
  late: "Frames are late",
  ahead: "The frames' clock is ahead, so their age is unknown",
  repeating: "The scanner is frozen: it repeats old frames",
  lost: "Not connected",
};
// A busy computer causes these in turn, many times a second. The notice must not blink with them.
const BRIEF_TROUBLES = ["silent", "late", "lost"];
const LINGER_MS = 600; // Long enough to read the notice.
const RECENT_MS = 1000; // The targets of an older picture are neither listed nor selected.
const NO_PICTURE = "There is no picture yet.";

export class Screen {
  #scans = [new Scan(element("bmode"), 0), new Scan(element("network"), 1)];
  #recent = [];
  #cine = null; // The frames at the moment of freezing.
  #marks = [];
  #isPlacing = false; // Whether the last mark still follows the pointer or the arrow keys.
  #view = { frames: "none" };
  #loopTimer;
  #onFreeze;
  #brief = { text: "", shownAt: -Infinity, seenAt: -Infinity };

  // `select(id, event)` is called when a target is clicked, and `onFreeze(isFrozen)` on a change.
  constructor(select, onFreeze) {
    this.#onFreeze = onFreeze;
    this.#wireTools();
    for (const scan of this.#scans) this.#wireScan(scan, select);
    new ResizeObserver(() => this.#draw()).observe(element("scans"));
  }

  show(view) {
    this.#view = view;
    const newest = this.#recent.at(-1);
    const targets = view.targets ?? [];
    const facts = { targets, twist: view.twist, driver: view.origin, state: view.status?.state };
    const isCurrent = view.frames === "fresh" || view.frames === "paused";
    if (view.picture) {
      this.#recent.push({
        ...view.picture,
        ...facts,
        time: Date.now(),
        trouble: TROUBLES[view.frames],
      });
      if (this.#recent.length > CINE_FRAMES) this.#recent.shift();
    }
    // Targets may come after their picture, and the selection may change on a paused one.
    const differs = JSON.stringify(targets) !== JSON.stringify(newest?.targets ?? targets);
    const isAmended = !view.picture && isCurrent && differs;
    if (isAmended) this.#recent[this.#recent.length - 1] = { ...newest, targets };
    if ((view.picture || isAmended) && !this.#cine) this.#draw();
    this.#showNotice();
  }

  // Says why a click cannot select a target: on an old picture, it would mean another place.
  get obstacleToSelecting() {
    if (!this.frame) return NO_PICTURE;
    if (this.#cine) return "Unfreeze the picture to select a target.";
    return this.isRecent
      ? ""
      : "This picture is out of date. Select a target when new frames come.";
  }

  get isRecent() {
    const { frames } = this.#view;
    if (!BRIEF_TROUBLES.includes(frames)) return !TROUBLES[frames];
    return Date.now() - this.#recent.at(-1)?.time < RECENT_MS;
  }

  // The frame on show, with all that was known when it came.
  get frame() {
    return this.#cine ? this.#cine[element("frame").valueAsNumber] : this.#recent.at(-1);
  }

  get #greySettings() {
    const [gain, range, ...tgc] = [...element("knobs").querySelectorAll("input")].map(
      (knob) => knob.valueAsNumber,
    );
    return { gain, range, tgc };
  }

  #draw() {
    const extras = { overlays: isOn("overlays"), marks: this.#marks };
    const { frame } = this;
    if (frame) {
      const { rows, columns, spacing_x_m: across, spacing_z_m: down } = frame.grid;
      element("scans").style.setProperty(
        "--shape",
        ((rows * down) / (columns * across)).toFixed(2),
      );
      write("caption", caption(frame));
      write("as-live", agreement(frame));
      set(document, { title: `${sourceName(frame)} · Ultrasound robot console` });
    }
    for (const scan of this.#scans) scan.draw(frame, this.#greySettings, extras);
  }

  // Returns why the pictures are not the present. A trouble shows at once, and goes only slowly.
  #trouble(frames) {
    const brief = this.#brief;
    const now = performance.now();
    if (BRIEF_TROUBLES.includes(frames)) {
      const isNew = brief.text !== TROUBLES[frames] || now - brief.seenAt > LINGER_MS;
      if (isNew && now - brief.shownAt > LINGER_MS) {
        Object.assign(brief, { text: TROUBLES[frames], shownAt: now });
      }
      brief.seenAt = now;
      return brief.text;
    }
    return frames === "fresh" && now - brief.seenAt < LINGER_MS ? brief.text : TROUBLES[frames];
  }

  // Contact may come and go with each frame, so a hint stays long enough to be read.
  get #contactHint() {
    if (this.#cine) return this.frame.contact_hint;
    const isRecent = ({ time }) => Date.now() - time < RECENT_MS;
    const frames =
      this.#view.frames === "paused" ? this.#recent.slice(-1) : this.#recent.filter(isRecent);
    return frames.findLast((frame) => frame.contact_hint)?.contact_hint ?? "";
  }

  #showNotice() {
    const { frames, status, dnn, driver, control } = this.#view;
    const trouble = this.#trouble(frames);
    if (!this.frame && this.#view.origin?.path) write("caption", this.#view.origin.path);
    const frozen =
      this.#cine &&
      (status?.armed ? "Picture frozen. The robot is still armed." : "Picture frozen");
    const paused = frames === "paused" && "Replay paused";
    const asking = status?.next_service === "servo/select_target" && "Click the target to follow";
    if (frozen) write("notice", trouble ? `${frozen} · ${trouble}` : frozen);
    else write("notice", trouble || paused || asking || "");
    const { classList } = element("scans");
    classList.toggle("stale", Boolean(trouble) && !this.#cine);
    classList.toggle("still", Boolean(frozen || paused));
    classList.toggle("asking", Boolean(asking));
    const canSelect =
      control === "yours" && !this.obstacleToSelecting && this.frame.targets.length > 1;
    write("hint", canSelect ? `Click a target to ${status?.armed ? "follow" : "select"} it` : "");

    // A node's own words go above the pictures, where they hide nothing and can be copied.
    const problem =
      ["none", "silent", "paused"].includes(frames) && (dnn?.problem || driver?.problem);
    write("doubt", dnn?.warning && !this.#cine ? sentence(dnn.warning) : ""); // Such as dead channels.
    write("contact", this.#contactHint);
    const warnings = [problem, this.frame && unfitWarning(this.frame)];
    write("warning", warnings.filter(Boolean).map(sentence).join("\n"));
  }

  freeze(on) {
    if (on === Boolean(this.#cine)) return;
    if (!this.#recent.length) return tell("refused", NO_PICTURE);
    this.#cine = on ? [...this.#recent] : null;
    turn("freeze", on);
    set(element("cine"), { hidden: !on });
    set(element("hint"), { hidden: on });
    this.#loop(false);
    if (on)
      Object.assign(element("frame"), { max: this.#cine.length - 1, value: this.#cine.length - 1 });
    else this.#measure(false);
    this.#scrub();
    this.#showNotice();
    this.#onFreeze(on);
  }

  #scrub() {
    this.#marks = [];
    this.#isPlacing = false;
    const agoS = this.#cine ? (this.#cine.at(-1).time - this.frame.time) / 1e3 : 0;
    write("frame-time", `${agoS ? "−" : ""}${agoS.toFixed(2)} s`);
    this.#draw();
  }

  #loop(on) {
    turn("loop", on);
    clearTimeout(this.#loopTimer);
    if (!on) return;
    const next = (element("frame").valueAsNumber + 1) % this.#cine.length;
    const gapMs = Math.max(Math.min(this.#cine[next].time - this.frame.time, 200), 16);
    this.#loopTimer = setTimeout(() => {
      element("frame").value = next;
      this.#loop(true);
      this.#scrub();
    }, gapMs);
  }

  #measure(on) {
    if (on) this.freeze(true);
    if (on && !this.#cine) return;
    this.#loop(false);
    turn("calliper", on);
    element("scans").classList.toggle("measuring", on);
    this.#scrub();
    if (on) this.#scans[0].canvas.focus({ preventScroll: true });
  }

  #snapshot() {
    if (!this.frame) return tell("refused", NO_PICTURE);
    const { gain, range, tgc } = this.#greySettings;
    const settings = [`gain ${gain} dB`, `dynamic range ${range} dB`, `TGC ${tgc.join("/")} dB`];
    if (this.#marks[1]) settings.push(`calliper ${mm(span(this.#marks))}`);
    const name = saveSnapshot(
      this.#scans.map((scan) => scan.canvas),
      this.frame,
      settings,
    );
    tell("done", `Downloading ${name}`);
  }

  #wireTools() {
    element("freeze").onclick = () => this.freeze(!this.#cine);
    element("calliper").onclick = () => this.#measure(!isOn("calliper"));
    element("loop").onclick = () => this.#loop(!isOn("loop"));
    element("snapshot").onclick = () => this.#snapshot();
    element("overlays").onclick = () => {
      turn("overlays", !isOn("overlays"));
      this.#draw();
    };
    element("frame").oninput = () => {
      this.#loop(false);
      this.#scrub();
    };
    const knobs = [...element("knobs").querySelectorAll("input")];
    const adjust = () => {
      for (const knob of knobs)
        knob.nextElementSibling.value = `${knob.value.replace("-", "−")} dB`;
      this.#draw();
    };
    element("knobs").oninput = adjust;
    element("reset").onclick = () => {
      for (const knob of knobs) knob.value = knob.defaultValue;
      adjust();
    };
    adjust();
    addEventListener("keydown", (event) => {
      const id = KEYS[plainKey(event)];
      if (id && event.target !== element("time")) element(id).click();
    });
  }

  #wireScan(scan, select) {
    const { canvas } = scan;
    const moveLast = (point) => {
      this.#marks[this.#marks.length - 1] = point;
      this.#draw();
    };
    // Two clicks, or one drag, measure a distance.
    canvas.onpointerdown = (event) => {
      if (!isOn("calliper")) return;
      const point = scan.locate(event);
      if (!this.#isPlacing) this.#marks = [point, point];
      this.#isPlacing = !this.#isPlacing;
      moveLast(point);
    };
    canvas.onpointermove = (event) => {
      if (this.#isPlacing) moveLast(scan.locate(event));
    };
    canvas.onpointerup = () => {
      if (this.#marks[1] && span(this.#marks) > 5 * KEY_STEP_M) this.#isPlacing = false;
    };
    canvas.onkeydown = (event) => {
      const step = ARROWS[event.key];
      if (!isOn("calliper") || !(step || event.key === "Enter")) return;
      event.preventDefault();
      const last =
        this.#marks.at(-1) ??
        scan.locate({ offsetX: canvas.clientWidth / 2, offsetY: canvas.clientHeight / 2 });
      if (!step || !this.#marks.length)
        this.#marks = this.#marks.length === 1 ? [last, last] : [last];
      moveLast(
        last.map((at, axis) => at + (step?.[axis] ?? 0) * KEY_STEP_M * (event.shiftKey ? 10 : 1)),
      );
    };
    canvas.onclick = (event) => {
      if (isOn("calliper")) return;
      if (this.obstacleToSelecting) return tell("refused", this.obstacleToSelecting);
      const gap = (target) => gapTo(target, scan.locate(event), this.frame);
      const [nearest] = [...this.frame.targets].sort((a, b) => gap(a) - gap(b));
      if (nearest && gap(nearest) < CLICK_MARGIN_M) select(nearest.id, event);
      else tell("refused", "No target is marked there. Click inside an outline.");
    };
  }
}
