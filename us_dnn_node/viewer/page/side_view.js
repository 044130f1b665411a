// The simulated probe over its phantom, seen from the side.

import { AMBER, BLUE, PANEL, WHITE, blank, label, mm, segment, stroke } from "./drawing.js";

const ABOVE_M = 14e-3; // Above the probe's starting place, the view shows this much of the probe.
const MARGIN_M = 3e-3; // Around the cysts.
const OFF_PLANE_M = 1e-3; // A cyst that is nearer to the image plane counts as in it.
const TISSUE = "#5a4640";
const SKIN = "#c9a393";
const FIELD = "#7dd3fc30";
const HOUSING = "#cbd5e1";
const MARKER = "#0284c7";

export class SideView {
  #canvas;
  // The view only ever grows, so that it does not zoom in and out with each breath.
  #halfWidthM = 45e-3;
  #bottomM = 34e-3;

  constructor(canvas) {
    this.#canvas = canvas;
  }

  // `parts` are the probe, the skin and the cysts, in metres from where the probe started.
  draw(parts, picture) {
    const { pen, width, height } = blank(this.#canvas, PANEL);
    const [probe, skin] = ["probe", "skin"].map((kind) => parts.find((part) => part.kind === kind));
    if (!probe || !skin) return;
    const cysts = parts.filter((part) => part.kind === "cyst");
    for (const { centre_m: centre, size_m: size } of cysts) {
      this.#halfWidthM = Math.max(this.#halfWidthM, Math.abs(centre.x) + size.x / 2 + MARGIN_M);
      this.#bottomM = Math.max(this.#bottomM, centre.z + size.z / 2 + MARGIN_M);
    }
    const cornerM = Math.min(0, picture?.field_m[0][1] ?? 0); // A curved face rises to its ends.
    const top = Math.min(probe.centre_m.z - 4e-3, -ABOVE_M) + cornerM;
    const scale = Math.min(height / (this.#bottomM - top), width / 2 / this.#halfWidthM);
    const x = (metres) => width / 2 + metres * scale;
    const y = (metres) => (metres - top) * scale;

    pen.fillStyle = TISSUE;
    pen.fillRect(0, y(skin.centre_m.z), width, height);
    stroke(pen, SKIN, [segment(0, y(skin.centre_m.z), width, y(skin.centre_m.z))], 2);

    pen.save();
    pen.translate(x(probe.centre_m.x), y(probe.centre_m.z));
    const { x: qx, y: qy, z: qz, w: qw } = probe.turn;
    pen.rotate(-Math.atan2(2 * (qx * qz + qw * qy), 1 - 2 * (qx * qx + qy * qy)));
    pen.translate(0, (probe.size_m.z * scale) / 2);
    drawProbe(pen, probe.size_m, picture, scale);
    pen.restore();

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
    if (Math.abs(aside) > OFF_PLANE_M)
      label(pen, AMBER, `${mm(aside)} off plane`, width, 7, "right");
  }
}

// Draws the probe and what it images, with the middle of its face at the pen's origin.
function drawProbe(pen, sizeM, picture, scale) {
  const field = (picture?.field_m ?? []).map((point) => point.map((metres) => metres * scale));
  const half = (sizeM.x * scale) / 2;
  // A sector's top follows the face, whether that is curved or flat.
  const top = picture?.is_sector ? field.slice(0, field.length / 2) : segment(-half, 0, half, 0);
  const gap = Math.max(...top.map(([, down]) => down));
  const face = top.map(([across, down]) => [across, down - gap]);
  const [left, corner] = face[0];
  const shoulder = corner - 0.4 * sizeM.z * scale;

  fill(pen, FIELD, field);
  fill(pen, HOUSING, [...face, [-left, shoulder], [left, shoulder]]);
  pen.fillRect(0.45 * left, shoulder + 1, -0.9 * left, -pen.canvas.height);
  pen.fillStyle = MARKER;
  pen.beginPath();
  pen.arc(left + 5, (corner + shoulder) / 2, 2.5, 0, 2 * Math.PI);
  pen.fill();
  stroke(pen, BLUE, [segment(0, 0, 0, Math.max(0, ...field.map(([, down]) => down)))], 1, [2, 4]);
}

function fill(pen, colour, points) {
  pen.fillStyle = colour;
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  pen.fill();
}
