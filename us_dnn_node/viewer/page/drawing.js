// What the parts of the page share.

export const GREEN = "#4ade80";
export const AMBER = "#fbbf24";
export const RED = "#f87171";
export const BLUE = "#7dd3fc";
export const WHITE = "#e8ecf0";
export const GREY = "#9aa5b1";
export const LINE = "#29313b";
export const PANEL = "#11161c";
export const FONT = '12px system-ui, "Liberation Sans", sans-serif';

export const element = (id) => document.getElementById(id);

// Writes text and never HTML, since names and reasons come from files and topics.
export function write(id, text) {
  set(element(id), { textContent: text });
}

// Leaves alone what is already so, which spares the browser a new layout.
export function set(node, properties) {
  for (const [name, value] of Object.entries(properties)) {
    if (node[name] !== value) node[name] = value;
  }
}

// Returns a key's letter, unless it repeats or is part of one of the browser's shortcuts.
export function plainKey(event) {
  return event.repeat || event.ctrlKey || event.metaKey || event.altKey
    ? ""
    : event.key.toLowerCase();
}

export const isOn = (id) => element(id).ariaPressed === "true";
export const turn = (id, on) => set(element(id), { ariaPressed: String(on) });

export const mm = (metres) => `${Math.abs(metres * 1e3).toFixed(1)} mm`;
export const diameter = (target) => target.diameter_m || 2 * Math.sqrt(target.area_m2 / Math.PI);
export const spaced = (...words) => words.filter(Boolean).join("  ");
export const byImportance = (targets) =>
  [...targets].sort((a, b) => b.selected - a.selected || b.area_m2 - a.area_m2);
export const seconds = (time) => time.toFixed(2);
export const fileName = (path) => path.split("/").pop();
export const offset = (x) =>
  Math.abs(x) < 0.05e-3 ? mm(0) : `${mm(x)} ${x > 0 ? "right" : "left"}`;

// Returns a cleared canvas's context, in CSS pixels, and its size in them.
export function blank(canvas, colour) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [across, down] = [width, height].map((side) => Math.round(side * devicePixelRatio));
  set(canvas, { width: across, height: down });
  const pen = canvas.getContext("2d", { alpha: false });
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  Object.assign(pen, { fillStyle: colour, font: FONT, lineJoin: "round", textBaseline: "middle" });
  pen.fillRect(0, 0, width + 1, height + 1);
  return { pen, width, height };
}

export function stroke(pen, colour, lines, lineWidth = 1, dash = []) {
  Object.assign(pen, { strokeStyle: colour, lineWidth });
  pen.setLineDash(dash);
  pen.beginPath();
  for (const points of lines) {
    points.forEach(([x, y], index) => (index ? pen.lineTo(x, y) : pen.moveTo(x, y)));
  }
  pen.stroke();
}

export function label(pen, colour, text, x, y, textAlign = "left") {
  Object.assign(pen, { fillStyle: colour, textAlign });
  pen.fillText(text, x, y);
}

export const segment = (x0, y0, x1, y1) => [
  [x0, y0],
  [x1, y1],
];
export const cross = (x, y, arm) => [
  segment(x - arm, y, x + arm, y),
  segment(x, y - arm, x, y + arm),
];
