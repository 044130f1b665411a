// The robot's buttons, and who has control of them.

import { byImportance, element, isOn, mm, offset, plainKey, set, turn, write } from "./drawing.js";
import { heldButtons, holdable, press, release } from "./held.js";
import { allow, isAllowed, tell } from "./messages.js";
import { StatusBox } from "./status.js";

const FINE = 0.2; // The share of the jog speed that lets a person place the probe to a millimetre.
const HOLD_LEAD_MS = 250; // The guard must have the hold before it is asked to retract.
const TARGETS_LISTED = 6; // More would not fit beside the pictures.
const SERVICES = ["arm", "manual", "disarm", "retract", "zero_force"]; // Each is also a button's id.
const all = (selector) => document.querySelectorAll(selector);

// Returns why this page cannot command anything now, if it cannot.
export function withoutControl({ control }) {
  if (control === "yours") return "";
  if (control === "taken") return "Another page has control. Give it up there first.";
  return control ? "This page only watches. Take control first." : "This page is not connected.";
}

export class Controls {
  #link;
  #view = {};
  #status = new StatusBox();
  #wantsControl = true; // At first, and after a break in the connection if it had control.
  #hadControl = false;

  constructor(link) {
    this.#link = link;
    this.#wireStop();
    this.#wireButtons();
  }

  get hasControl() {
    return this.#view.control === "yours";
  }

  select(target, event) {
    this.#link.ask("select", event, { target });
  }

  held() {
    const buttons = heldButtons();
    const jog = [0, 0, 0, 0, 0, 0];
    for (const button of buttons.filter((each) => each.dataset.jog)) {
      const [axis, sign] = button.dataset.jog.split(" ").map(Number);
      jog[axis] += sign * (isOn("fine") ? FINE : 1);
    }
    // Held while armed to follow, Retract would let the probe follow.
    const { armed, state } = this.#view.status ?? { armed: true };
    const holds = ({ id }) =>
      id === "hold" || (id === "retract" && (!armed || state === "retracting"));
    return {
      hold: this.#needsHold && buttons.some(holds),
      jog: jog.some(Boolean) ? jog.map((share) => Math.max(-1, Math.min(share, 1))) : null,
    };
  }

  // The connection has closed.
  forget() {
    this.#wantsControl ||= this.#hadControl;
    this.#hadControl = false;
  }

  show(view) {
    this.#view = view;
    if (view.control) this.#hadControl = this.hasControl;
    if (view.control && this.#wantsControl) {
      if (view.control === "free") this.#link.ask("take");
      this.#wantsControl = false;
    }
    this.#status.show(view);
    this.#showButtons(view);
    this.#showNextStep(this.#status.shown);
    this.#showRole(view);
    for (const id of ["moves", "jog", "pressing", "gauge"])
      set(element(id), { hidden: Boolean(view.replay) });
  }

  // `targets` are those of the picture on show. `obstacle` says why none can be selected.
  showTargets(targets, obstacle) {
    const list = element("targets");
    // A button stays where it is while the pointer is down, or the click would be lost.
    const isPressed = list.matches(":active");
    const listed = byImportance(targets ?? []);
    const shown = new Map(
      listed.slice(0, TARGETS_LISTED).map((target) => [String(target.id), target]),
    );
    for (const button of [...list.children])
      if (!shown.has(button.value) && !isPressed) button.remove();
    for (const [value, target] of shown) {
      const button =
        [...list.children].find((each) => each.value === value) ??
        list.appendChild(Object.assign(document.createElement("button"), { value }));
      button.onclick = (event) => this.select(target.id, event);
      const measures = `${target.size}  ${mm(target.z_m)} deep`;
      set(button, {
        textContent: target.verdict
          ? `#${value}  ${target.verdict}\n${measures}`
          : `#${value}  ${measures}`,
        title: offset(target.x_m),
        ariaPressed: String(target.selected),
      });
      allow(button, withoutControl(this.#view) || obstacle);
    }
    write("count", targets ? `${targets.length || "none"} in view` : "–");
  }

  get #needsHold() {
    return Boolean(this.#view.limits?.hold_to_run);
  }

  #showButtons(view) {
    const { state, mode, armed } = view.status ?? {};
    const common =
      withoutControl(view) ||
      (!view.status && "The guard node is silent, so nothing can be asked of the robot.");
    const isRunning = armed && state !== "fault";
    const isLifting = state === "retracting" && "Wait until the probe has lifted, or stop it.";
    const obstacles = {
      arm: isRunning && mode === "follow" && "The robot is already armed to follow.",
      manual:
        isLifting || (isRunning && mode === "manual" && "The robot is already armed for jogging."),
      disarm: !armed && "The robot is already disarmed.",
      zero_force: armed && "Retract first: the force sensor is zeroed in the air, while disarmed.",
    };
    for (const id of [...SERVICES, "hold"]) allow(element(id), common || obstacles[id]);
    const cannotJog = common || isLifting || (!isRunning && "Click Arm to jog first.");
    for (const button of all("[data-jog]")) allow(button, cannotJog);
    for (const id of ["nudge-left", "nudge-right"]) allow(element(id), withoutControl(view));
    set(element("hold"), { hidden: !this.#needsHold });
    release((_, button) => !isAllowed(button));
  }

  // Lights the control that takes the step which the guard names.
  #showNextStep({ next_service: service, cause }) {
    for (const id of SERVICES) element(id).classList.toggle("next", service === `servo/${id}`);
    element("choice").classList.toggle("next", service === "servo/select_target");
    element("hold").classList.toggle("next", cause === "hold_released");
    element("take").classList.toggle("next", this.#view.control === "free");
  }

  #showRole({ control, other_heartbeat: hasOtherHeartbeat }) {
    const roles = {
      yours: hasOtherHeartbeat ? "Another program sends the heartbeat" : "In control",
      taken: "Watching: another page has control",
      free: "Watching: no page has control",
    };
    write("role", roles[control] ?? "Not connected");
    element("role").classList.toggle("watching", !this.hasControl || Boolean(hasOtherHeartbeat));
    write("take", this.hasControl ? "Give up control" : "Take control");
    set(element("take"), { hidden: !control || control === "taken" });
  }

  #wireStop() {
    const stop = () => {
      release();
      this.#link.stop();
    };
    element("stop").onpointerdown = stop;
    element("stop").onclick = (event) => {
      const isByKey = event.detail === 0; // A pointer has stopped already, on going down.
      if (isByKey) stop();
    };
    let wasEscapeSeen = false;
    addEventListener(
      "keydown",
      (event) => {
        if (event.key !== "Escape") return;
        wasEscapeSeen = true;
        stop();
      },
      true,
    );
    // Something of the browser's own may have taken the key's press to close itself.
    addEventListener(
      "keyup",
      (event) => {
        if (event.key !== "Escape") return;
        if (!wasEscapeSeen) stop();
        wasEscapeSeen = false;
      },
      true,
    );
    // The browser's menu, or text being dragged, would take the whole key.
    addEventListener(
      "contextmenu",
      (event) => {
        if (this.#view.status?.armed) event.preventDefault();
      },
      true,
    );
    addEventListener("dragstart", (event) => event.preventDefault());
  }

  #wireButtons() {
    addEventListener(
      "keydown",
      (event) => {
        if (plainKey(event) === "h") {
          press(event.code, element("hold"));
        }
      },
      true,
    );
    for (const id of SERVICES) element(id).onclick = (event) => this.#link.ask(id, event);
    // So that a hasty Space or Enter stops the robot, and never arms it again.
    for (const id of ["arm", "manual"]) {
      element(id).addEventListener("click", () => element("stop").focus({ preventScroll: true }));
    }

    const retract = element("retract");
    for (const button of [...all("[data-jog]"), element("hold"), retract]) holdable(button);
    retract.onclick = (event) => {
      if (!this.#needsHold) this.#link.ask("retract", event);
    };
    for (const name of ["pointerdown", "keydown"]) {
      retract.addEventListener(name, (event) => {
        if (!this.#needsHold || event.repeat || !heldButtons().includes(retract)) return;
        const { armed, state } = this.#view.status ?? {};
        if (armed && state !== "retracting") this.#link.ask("disarm", event);
        setTimeout(() => {
          if (heldButtons().includes(retract)) this.#link.ask("retract");
          else tell("refused", "Keep Retract held down until the probe has lifted.");
        }, HOLD_LEAD_MS);
      });
    }
    element("fine").onclick = () => turn("fine", !isOn("fine"));
    element("take").onclick = (event) => this.#link.ask(this.hasControl ? "leave" : "take", event);
    element("nudge-left").onclick = (event) => this.#link.ask("nudge", event, { side: -1 });
    element("nudge-right").onclick = (event) => this.#link.ask("nudge", event, { side: 1 });
  }
}
