// One of the two images, in true proportions, with its scales and what is drawn on top.

import { titles } from "./captions.js";
import {
  AMBER,
  BLUE,
  GREEN,
  GREY,
  RED,
  WHITE,
  blank,
  byImportance,
  cross,
  diameter,
  label,
  mm,
  set,
  segment,
  spaced,
  stroke,
} from "./drawing.js";
import { TAG_HEIGHT, Tags } from "./tags.js";

// The margins hold the scales and the title, in pixels.
const LEFT = 42;
const TOP = 50;
const RIGHT = 10;
const BOTTOM = 24;
const STORED_DB = 60; // What the levels from 0 to 255 span.
const GAMMA = 2.1; // On a linear map, even speckle is near white.
const ARROW_PX_PER_M_S = 2500; // At top speed, the arrow still fits in the picture.
const STILL = 1e-3; // In m/s and rad/s. Slower motion is only the noise of control.
const TICK_STEPS_MM = [5, 10, 20, 50];
const LEAST_TICK_GAP_PX = 32; // Closer numbers would touch.
const TICKS_PER_STEP = 5;
const CENTRE_PX = 10; // No label covers this much of the middle of a target.
const STRIP_PX = 7; // The width of the line that shows poor contact.
const YELLOW = "#fde047";

export class Scan {
  #index;
  #pixels = document.createElement("canvas");
  #place = null;

  // `index` is the image's place in a picture's pixels.
  constructor(canvas, index) {
    this.canvas = canvas;
    this.#index = index;
  }

  // Returns where a pointer is in the probe frame, held within the image.
  locate({ offsetX, offsetY }) {
    return this.#place?.inside(this.#place.metres(offsetX, offsetY));
  }

  draw(frame, greySettings, { overlays, marks }) {
    const { pen, width, height } = blank(this.canvas, "#000");
    if (!frame) return;
    const place = (this.#place = fit(frame.grid, width, height));
    const { x, y, left, top, right, bottom } = place;
    this.#paintPixels(frame, greySettings);
    pen.drawImage(this.#pixels, x(left), y(top), x(right) - x(left), y(bottom) - y(top));
    drawScales(pen, place);
    drawField(pen, place, frame);
    drawTitle(pen, titles(frame)[this.#index], x(left), y(top) - 38, width);
    const tags = new Tags(pen, { left: x(left), top: y(top), right: width, bottom: y(bottom) });
    labelCalliper(tags, place, marks);
    if (overlays) {
      const isModel = this.#index === 1;
      const centre = [segment(x(0), y(top), x(0), y(bottom))];
      stroke(pen, "#000a", centre, 4, [5, 9]);
      stroke(pen, BLUE, centre, 2, [5, 9]);
      drawContact(pen, place, frame);
      if (!isModel) labelContact(tags, place, frame);
      drawTargets(pen, place, frame, isModel);
      if (frame.twist && isModel) drawMotion(pen, tags, x(0), y(top) + 34, frame.twist);
      if (isModel) labelTargets(tags, place, frame.targets);
    }
    drawCalliper(pen, place, marks);
    tags.draw();
  }

  #paintPixels({ grid: { rows, columns }, pixels }, { gain, range, tgc }) {
    const image = new ImageData(columns, rows);
    const rgba = new Uint32Array(image.data.buffer);
    const greys = greyMap(range);
    const first = this.#index * rows * columns;
    for (let row = 0, i = 0; row < rows; row++) {
      const band = (row / rows) * (tgc.length - 1);
      const [near, far] = tgc.slice(Math.floor(band));
      const shift = 256 + Math.round(((gain + near + (far - near) * (band % 1)) * 255) / STORED_DB);
      for (let column = 0; column < columns; column++, i++) {
        const level = pixels[first + i];
        // No gain brings out what lies below the floor.
        rgba[i] = greys[level === 0 ? 0 : level + shift];
      }
    }
    set(this.#pixels, { width: columns, height: rows });
    this.#pixels.getContext("2d").putImageData(image, 0, 0);
  }
}

const greyMaps = new Map();

// From a level plus 256, which leaves room for gain, to a colour.
function greyMap(range) {
  if (!greyMaps.has(range)) {
    const share = (index) =>
      Math.max(0, Math.min(1, 1 + (((index - 511) / 255) * STORED_DB) / range));
    const colour = (_, index) => 0xff000000 | (Math.round(255 * share(index) ** GAMMA) * 0x010101);
    greyMaps.set(range, Uint32Array.from({ length: 768 }, colour));
  }
  return greyMaps.get(range);
}

function fit(grid, width, height) {
  const left = grid.origin_x_m - grid.spacing_x_m / 2;
  const top = grid.origin_z_m - grid.spacing_z_m / 2;
  const across = grid.columns * grid.spacing_x_m;
  const down = grid.rows * grid.spacing_z_m;
  const roomX = width - LEFT - RIGHT;
  const roomY = height - TOP - BOTTOM;
  const scale = Math.max(Math.min(roomX / across, roomY / down), 1);
  const x0 = LEFT + (roomX - across * scale) / 2;
  const y0 = TOP + (roomY - down * scale) / 2;
  const right = left + across;
  const bottom = top + down;
  return {
    left,
    top,
    right,
    bottom,
    scale,
    x: (metres) => x0 + (metres - left) * scale,
    y: (metres) => y0 + (metres - top) * scale,
    metres: (x, y) => [left + (x - x0) / scale, top + (y - y0) / scale],
    inside: ([x, z]) => [Math.max(left, Math.min(x, right)), Math.max(top, Math.min(z, bottom))],
  };
}

// A title that is too long for its place starts further left, and then is set narrower.
function drawTitle(pen, [name, remark], x, y, width) {
  const [nameWidth, remarkWidth] = [`${name}  `, remark].map((text) => pen.measureText(text).width);
  const start = Math.max(Math.min(x, width - RIGHT - nameWidth - remarkWidth), RIGHT);
  const nameRoom = Math.min(nameWidth, width - RIGHT - start - remarkWidth);
  Object.assign(pen, { fillStyle: WHITE, textAlign: "left" });
  pen.fillText(`${name}  `, start, y, nameRoom);
  label(pen, GREY, remark, start + nameRoom, y);
}

function drawScales(pen, { x, y, left, top, right, bottom, scale }) {
  const stepMm = TICK_STEPS_MM.find((mm) => (mm / 1e3) * scale > LEAST_TICK_GAP_PX) ?? 1e3;
  const tickM = stepMm / 1e3 / TICKS_PER_STEP;
  const ticks = [];
  const along = (from, to, mark) => {
    for (let n = Math.ceil(from / tickM - 1e-6); n * tickM <= to; n++) {
      if (n % TICKS_PER_STEP) mark(n * tickM, 3, "");
      else mark(n * tickM, 7, String((n / TICKS_PER_STEP) * stepMm).replace("-", "−"));
    }
  };
  along(left, right, (at, length, text) => {
    ticks.push(segment(x(at), y(top) - 2, x(at), y(top) - 2 - length));
    if (text) label(pen, GREY, text, x(at), y(top) - 17, "center");
  });
  along(top, bottom, (at, length, text) => {
    ticks.push(segment(x(left) - 2, y(at), x(left) - 2 - length, y(at)));
    if (text) label(pen, GREY, text, x(left) - 12, y(at), "right");
  });
  stroke(pen, GREY, ticks);
  label(pen, GREY, "mm", x(left) - 12, y(top) - 17, "right");
}

const onCanvas = ({ x, y }, points) => points.map(([across, down]) => [x(across), y(down)]);

// Draws a sector's edge, and the probe's marker on the side of its first element.
function drawField(pen, place, { field_m: field, is_sector: isSector }) {
  const points = onCanvas(place, field);
  if (isSector) stroke(pen, "#9aa5b180", [[...points, points[0]]]);
  const [cornerX, cornerY] = points[0];
  pen.beginPath();
  if (isSector) pen.arc(cornerX - 14, cornerY + 7, 6, 0, 2 * Math.PI);
  else pen.arc(cornerX + 12, cornerY + 14, 6, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: BLUE, strokeStyle: "#000", lineWidth: 2 });
  pen.fill();
  pen.stroke();
}

// The probe's face is a thin green line, and a thick red one where it touches poorly.
function drawContact(pen, place, { field_m: field, knows_contact: isKnown, poor_contact_m: poor }) {
  if (!isKnown) return;
  stroke(pen, GREEN, [onCanvas(place, field.slice(0, field.length / 2))], 2);
  const lines = poor.map((line) => onCanvas(place, line));
  stroke(pen, RED, lines, STRIP_PX);
}

// The label has only the hint's first sentence. The advice stands under the list of targets.
function labelContact(tags, { x, y }, { contact_hint: hint, poor_contact_m: poor }) {
  if (!hint) return;
  const [[x0, z0], [x1, z1]] = [poor[0][0], poor[0].at(-1)];
  tags.add(RED, hint.split(".")[0], [[x((x0 + x1) / 2), y(Math.max(z0, z1)) + 32]]);
}

// The plain image gets only a dashed outline, so that the true border can be seen.
function drawTargets(pen, { x, y }, { grid, outlines, targets }, isLabelled) {
  const selected = targets.find((target) => target.selected);
  for (const outline of outlines) {
    const at = (index) => outline[(index + 2 * outline.length) % outline.length];
    const mean = (index, axis) =>
      [-2, -1, 0, 1, 2].reduce((sum, step) => sum + at(index + step)[axis], 0) / 5;
    const points = [...outline, outline[0]].map((_, index) => [
      x(grid.origin_x_m + mean(index, 0) * grid.spacing_x_m),
      y(grid.origin_z_m + mean(index, 1) * grid.spacing_z_m),
    ]);
    const colour = selected && encloses(points, x(selected.x_m), y(selected.z_m)) ? GREEN : AMBER;
    stroke(pen, colour, [points], isLabelled ? 2 : 1.5, isLabelled ? [] : [4, 5]);
  }
  for (const target of isLabelled ? targets : []) {
    const colour = target.selected ? GREEN : AMBER;
    stroke(pen, colour, cross(x(target.x_m), y(target.z_m), target.selected ? 8 : 4), 1.5);
  }
}

// In a crowd, the smaller targets get only their ids, or no label. The list gives their sizes.
function labelTargets(tags, { x, y, scale }, targets) {
  for (const target of targets) tags.keepClear(x(target.x_m), y(target.z_m), CENTRE_PX);
  for (const target of byImportance(targets)) {
    const colour = target.selected ? GREEN : AMBER;
    const disc = { x: x(target.x_m), y: y(target.z_m), radius: (diameter(target) / 2) * scale };
    const gap = disc.radius + 0.85 * TAG_HEIGHT;
    const spots = [-gap, gap, -gap - TAG_HEIGHT, gap + TAG_HEIGHT].map((down) => [
      disc.x,
      disc.y + down,
    ]);
    if (tags.add(colour, spaced(`#${target.id}`, target.verdict, target.size), spots, disc))
      continue;
    tags.add(
      colour,
      `#${target.id}`,
      [...spots, [disc.x - gap, disc.y], [disc.x + gap, disc.y]],
      disc,
    );
  }
}

// Returns how far a point lies outside a target. A vessel reaches as far as its outline does.
export function gapTo(target, [x, z], { grid, outlines }) {
  const inPixels = (across, down) => [
    (across - grid.origin_x_m) / grid.spacing_x_m,
    (down - grid.origin_z_m) / grid.spacing_z_m,
  ];
  const holdsBoth = (outline) =>
    [inPixels(x, z), inPixels(target.x_m, target.z_m)].every((point) =>
      encloses([...outline, outline[0]], ...point),
    );
  const gap = Math.hypot(target.x_m - x, target.z_m - z) - diameter(target) / 2;
  return outlines.some(holdsBoth) ? Math.min(gap, 0) : gap;
}

function encloses(points, x, y) {
  const crossings = points.slice(1).filter(([x1, y1], index) => {
    const [x0, y0] = points[index];
    return y0 > y !== y1 > y && x < x0 + ((x1 - x0) * (y - y0)) / (y1 - y0);
  });
  return crossings.length % 2 === 1;
}

function drawMotion(pen, tags, x, y, [vx, vy, vz, ...turning]) {
  const speed = Math.hypot(vx, vy, vz);
  if (speed < STILL) {
    if (Math.hypot(...turning) > STILL) tags.add(BLUE, "Probe turning", [[x, y - 20]]);
    return;
  }
  const inPlane = Math.hypot(vx, vz);
  if (inPlane >= STILL) {
    const angle = Math.atan2(vz, vx);
    const length = 12 + inPlane * ARROW_PX_PER_M_S;
    const from = ([x0, y0], turn, far) => [
      x0 + far * Math.cos(angle + turn),
      y0 + far * Math.sin(angle + turn),
    ];
    const tail = [x, y - Math.min(0, length * Math.sin(angle))];
    const tip = from(tail, 0, length);
    const arrow = segment(tail, tip, from(tip, 2.6, 10), tip, from(tip, -2.6, 10));
    stroke(pen, "#000", arrow, 6);
    stroke(pen, BLUE, arrow, 3);
  }
  const sweep = Math.abs(vy) >= STILL ? `, sweeping ${vy > 0 ? "front" : "back"}` : "";
  tags.add(BLUE, `Probe ${(speed * 1e3).toFixed(0)} mm/s${sweep}`, [[x, y - 20]]);
}

function drawCalliper(pen, place, marks) {
  const points = onCanvas(place, marks);
  const crosses = points.flatMap((point) => cross(...point, 7));
  stroke(pen, "#000", crosses, 4);
  stroke(pen, YELLOW, crosses, 2);
  stroke(pen, YELLOW, [points], 1.5, [2, 4]);
}

function labelCalliper(tags, { x, y }, marks) {
  if (marks.length < 2) return;
  const [[x0, z0], [x1, z1]] = marks;
  tags.add(YELLOW, mm(span(marks)), [[x((x0 + x1) / 2), y(Math.max(z0, z1)) + 20]]);
}

export const span = ([[x0, z0], [x1, z1]]) => Math.hypot(x1 - x0, z1 - z0);
