// The last ten seconds of a value, and the side view of the simulation.

import { AMBER, BLUE, GREY, LINE, PANEL, WHITE, blank, label, mm, stroke } from "./drawing.js";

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
        [
          [
            [LEFT, y(value)],
            [width, y(value)],
          ],
        ],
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

// `parts` are the probe, the skin and the cysts, in metres from where the probe started.
export function drawSideView(canvas, parts, depthM) {
  const { pen, width, height } = blank(canvas, PANEL);
  const [probe, skin] = ["probe", "skin"].map((kind) => parts.find((part) => part.kind === kind));
  if (!probe || !skin) return;
  const top = Math.min(probe.centre_m.z - 4e-3, -14e-3);
  const scale = Math.min(height / (0.034 - top), width / 0.09);
  const x = (metres) => width / 2 + metres * scale;
  const y = (metres) => (metres - top) * scale;

  pen.fillStyle = "#5a4640";
  pen.fillRect(0, y(skin.centre_m.z), width, height);
  stroke(
    pen,
    "#c9a393",
    [
      [
        [0, y(skin.centre_m.z)],
        [width, y(skin.centre_m.z)],
      ],
    ],
    2,
  );

  pen.save();
  pen.translate(x(probe.centre_m.x), y(probe.centre_m.z));
  const { x: qx, y: qy, z: qz, w: qw } = probe.turn;
  pen.rotate(-Math.atan2(2 * (qx * qz + qw * qy), 1 - 2 * (qx * qx + qy * qy)));
  const half = (probe.size_m.x * scale) / 2;
  const face = (probe.size_m.z * scale) / 2;
  pen.fillStyle = "#7dd3fc30";
  pen.fillRect(-half, face, 2 * half, depthM * scale);
  pen.fillStyle = "#cbd5e1";
  pen.beginPath();
  pen.roundRect(-half - 2, face * 0.2, 2 * half + 4, face * 0.8, [8, 8, 2, 2]);
  pen.roundRect(-half * 0.45, -height, half * 0.9, height + face * 0.4, 4);
  pen.fill();
  pen.fillStyle = "#0284c7";
  pen.beginPath();
  pen.arc(-half + 5, face * 0.6, 2.5, 0, 2 * Math.PI);
  pen.fill();
  stroke(
    pen,
    BLUE,
    [
      [
        [0, face],
        [0, face + depthM * scale],
      ],
    ],
    1,
    [2, 4],
  );
  pen.restore();

  const cysts = parts.filter((part) => part.kind === "cyst");
  for (const { centre_m: centre, size_m: size } of cysts) {
    pen.beginPath();
    pen.arc(x(centre.x), y(centre.z), Math.abs(size.x * scale) / 2, 0, 2 * Math.PI);
    Object.assign(pen, { fillStyle: "#000", strokeStyle: WHITE, lineWidth: 1 });
    pen.setLineDash([]);
    pen.fill();
    pen.stroke();
  }
  label(pen, WHITE, "Side view", 3, height - 9);
  const aside = cysts[0]?.centre_m.y - probe.centre_m.y;
  if (Math.abs(aside) > 1e-3) label(pen, AMBER, `${mm(aside)} off plane`, width, 7, "right");
}
