// Buttons that act only while they are held down: hold-to-run, and the jogs.

import { isAllowed } from "./messages.js";

const holders = new Map(); // Each pointer or key that is down, and its button.

export const heldButtons = () => [...holders.values()].filter(isAllowed);

export function press(holder, button) {
  if (!isAllowed(button) || button.hidden) return;
  holders.set(holder, button);
  button.classList.add("held");
}

export function release(isLetGo = () => true) {
  for (const [holder, button] of holders) {
    if (!isLetGo(holder, button)) continue;
    holders.delete(holder);
    button.classList.toggle("held", [...holders.values()].includes(button));
  }
}

export function holdable(button) {
  button.onpointerdown = (event) => {
    if (event.button !== 0) return;
    // A finger that slides off the button then lets go of it, as a mouse does.
    if (button.hasPointerCapture(event.pointerId)) button.releasePointerCapture(event.pointerId);
    press(event.pointerId, button);
  };
  button.onpointerleave = (event) =>
    release((holder, own) => holder === event.pointerId && own === button);
  button.onkeydown = (event) => {
    if (!event.repeat && (event.key === " " || event.key === "Enter")) press(event.code, button);
  };
  button.onblur = () => release((holder, own) => own === button && /Space|Enter/.test(holder));
  button.oncontextmenu = (event) => event.preventDefault();
}

for (const name of ["pointerup", "pointercancel"]) {
  addEventListener(name, (event) => release((holder) => holder === event.pointerId), true);
}
addEventListener("pointermove", (event) => {
  const isStillDown = event.buttons & 1;
  if (!isStillDown) release((holder) => holder === event.pointerId);
});
addEventListener("keyup", (event) => release((holder) => holder === event.code), true);
// macOS reports no key as released while Command is down.
addEventListener(
  "keydown",
  (event) => {
    if (event.metaKey) release();
  },
  true,
);
// A menu that opens takes the release with it.
addEventListener("contextmenu", (event) => {
  if (!event.defaultPrevented) release();
});
addEventListener("blur", () => release());
document.addEventListener("visibilitychange", () => release());
