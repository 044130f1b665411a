// The last ten seconds of a value.

import { GREY, LINE, PANEL, blank, label, segment, stroke } from "./drawing.js";

const WINDOW_MS = 10e3; // Two or three breaths.
const GAP_MS = 300; // A longer silence breaks the line.
// The margins hold the scales, in pixels.
const LEFT = 42;
const MARGIN = 7;
const BOTTOM = 18;

export class Plot {
  #canvas;
  #colour;
  #points = [];

  constructor(canvas, colour) {
    this.#canvas = canvas;
    this.#colour = colour;
  }

  get peak() {
    return Math.max(0, ...this.#points.map(([, value]) => Math.abs(value)));
  }

  add(value) {
    const now = performance.now();
    if (Number.isFinite(value)) this.#points.push([now, value]);
    while (now - this.#points[0]?.[0] > WINDOW_MS) this.#points.shift();
  }

  // `levels` are [value, text, colour]; those with a colour are dashed.
  draw(low, high, levels) {
    const { pen, width, height } = blank(this.#canvas, PANEL);
    const now = performance.now();
    const x = (time) => width - ((now - time) / WINDOW_MS) * (width - LEFT);
    const share = (value) => Math.max(0, Math.min(1, (high - value) / (high - low)));
    const y = (value) => MARGIN + share(value) * (height - MARGIN - BOTTOM);
    for (const [value, text, colour] of levels) {
      stroke(
        pen,
        colour ?? LINE,
        [segment(LEFT, y(value), width, y(value))],
        1,
        colour ? [3, 4] : [],
      );
      label(pen, colour ?? GREY, text, LEFT - 4, y(value), "right");
    }
    label(pen, GREY, "10 s ago", LEFT, height - 6);
    label(pen, GREY, "now", width, height - 6, "right");
    const lines = [];
    this.#points.forEach(([time, value], index) => {
      if (!(time - this.#points[index - 1]?.[0] < GAP_MS)) lines.push([]);
      lines.at(-1).push([x(time), y(value)]);
    });
    stroke(pen, this.#colour, lines, 1.5);
  }
}
