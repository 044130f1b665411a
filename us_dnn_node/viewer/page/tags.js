// Labels that can be read over speckle, and that keep off one another.

import { label, stroke } from "./drawing.js";

export const TAG_HEIGHT = 18;
const PADDING = 8;

const areApart = (a, b) =>
  Math.abs(a.x - b.x) >= (a.width + b.width) / 2 ||
  Math.abs(a.y - b.y) >= (a.height + b.height) / 2;

export class Tags {
  #pen;
  #bounds;
  #placed = [];
  #keptClear = [];

  // `bounds` has the left, top, right and bottom of the picture, in pixels.
  constructor(pen, bounds) {
    this.#pen = pen;
    this.#bounds = bounds;
  }

  // Finds room for a label at the first of the [x, y] `spots` that has some. Returns whether one had.
  // A line leads from the label to `subject`, if that is given.
  add(colour, text, spots, subject) {
    const { left, top, right, bottom } = this.#bounds;
    const width = this.#pen.measureText(text).width + PADDING;
    const within = (at, from, to, length) =>
      Math.max(Math.min(at, to - length / 2), from + length / 2);
    const free = spots
      .map(([x, y]) => ({
        x: within(x, left, right, width),
        y: within(y, top, bottom, TAG_HEIGHT),
        width,
        height: TAG_HEIGHT,
      }))
      .find((box) => [...this.#placed, ...this.#keptClear].every((other) => areApart(box, other)));
    if (free) this.#placed.push({ ...free, colour, text, subject });
    return Boolean(free);
  }

  keepClear(x, y, side) {
    this.#keptClear.push({ x, y, width: side, height: side });
  }

  // Last of all, so that no line crosses a label.
  draw() {
    for (const { x, y, colour, subject } of this.#placed.filter((tag) => tag.subject)) {
      const share = subject.radius / Math.hypot(x - subject.x, y - subject.y);
      const rim = [subject.x + share * (x - subject.x), subject.y + share * (y - subject.y)];
      if (share < 1) stroke(this.#pen, colour, [[rim, [x, y]]]);
    }
    for (const { x, y, width, colour, text } of this.#placed) {
      this.#pen.fillStyle = "#000e";
      this.#pen.fillRect(x - width / 2, y - TAG_HEIGHT / 2, width, TAG_HEIGHT - 1);
      label(this.#pen, colour, text, x, y, "center");
    }
  }
}
