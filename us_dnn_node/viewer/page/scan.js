// Draws the image in true proportions, with millimetre scales and the targets on top.

const MARGIN = 48;
const GREEN = "#4ade80";
const BLUE = "#7dd3fc";
const GREY = "#98a2ad";
// On a linear map, 60 dB leaves even speckle near white.
const GREY_MAP = Uint32Array.from(
  { length: 256 },
  (_, level) => 0xff000000 | (Math.round(255 * (level / 255) ** 1.7) * 0x010101),
);

export class Scan {
  #canvas;
  #pixels = document.createElement("canvas");
  #picture = null;

  constructor(canvas) {
    this.#canvas = canvas;
  }

  setPicture(picture, grey) {
    const { rows, columns } = picture.grid;
    const image = new ImageData(columns, rows);
    const rgba = new Uint32Array(image.data.buffer);
    for (let i = 0; i < rgba.length; i++) rgba[i] = GREY_MAP[grey[i]];
    resize(this.#pixels, columns, rows);
    this.#pixels.getContext("2d").putImageData(image, 0, 0);
    this.#picture = picture;
  }

  draw(targets) {
    if (!this.#picture) return;
    const { clientWidth, clientHeight } = this.#canvas;
    resize(this.#canvas, clientWidth * devicePixelRatio, clientHeight * devicePixelRatio);
    const pen = this.#canvas.getContext("2d");
    pen.reset();
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "13px system-ui, sans-serif";

    const { grid, outlines } = this.#picture;
    const left = grid.origin_x_m - grid.spacing_x_m / 2;
    const top = grid.origin_z_m - grid.spacing_z_m / 2;
    const width = grid.columns * grid.spacing_x_m;
    const height = grid.rows * grid.spacing_z_m;
    const scale = Math.min((clientWidth - 2 * MARGIN) / width, (clientHeight - 2 * MARGIN) / height);
    const x = (metres) => (clientWidth - width * scale) / 2 + (metres - left) * scale;
    const y = (metres) => (clientHeight - height * scale) / 2 + (metres - top) * scale;
    pen.drawImage(this.#pixels, x(left), y(top), width * scale, height * scale);

    pen.strokeStyle = pen.fillStyle = GREY;
    const stepMm = scale * 5e-3 < 30 ? 10 : 5;
    pen.textAlign = "center";
    for (const mm of ticks(left, width, stepMm)) {
      line(pen, [[x(mm / 1e3), y(top) - 2], [x(mm / 1e3), y(top) - 8]]);
      pen.fillText(mm, x(mm / 1e3), y(top) - 13);
    }
    pen.textAlign = "right";
    for (const mm of ticks(top, height, stepMm)) {
      line(pen, [[x(left) - 2, y(mm / 1e3)], [x(left) - 8, y(mm / 1e3)]]);
      pen.fillText(mm, x(left) - 12, y(mm / 1e3) + 4);
    }
    pen.fillText("mm", x(left) - 12, y(top) - 13);

    pen.strokeStyle = BLUE;
    pen.setLineDash([4, 8]);
    line(pen, [[x(0), y(top)], [x(0), y(top + height)]]);
    pen.setLineDash([]);

    Object.assign(pen, { strokeStyle: GREEN, lineWidth: 2, lineJoin: "round", textAlign: "left" });
    for (const outline of outlines) {
      const corners = outline.map(([column, row]) => [
        x(grid.origin_x_m + column * grid.spacing_x_m),
        y(grid.origin_z_m + row * grid.spacing_z_m),
      ]);
      line(pen, [...corners, corners[0]]);
    }
    for (const target of targets) {
      const [cx, cy, arm] = [x(target.x_m), y(target.z_m), target.selected ? 9 : 5];
      pen.strokeStyle = pen.fillStyle = target.selected ? GREEN : GREY;
      line(pen, [[cx - arm, cy], [cx + arm, cy]]);
      line(pen, [[cx, cy - arm], [cx, cy + arm]]);
      pen.fillText(target.id, cx + 7, cy - 7);
    }
  }
}

function resize(canvas, width, height) {
  [width, height] = [Math.round(width), Math.round(height)];
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
}

function* ticks(start, length, stepMm) {
  const first = Math.ceil((start * 1e3 - 1e-6) / stepMm) * stepMm;
  for (let mm = first; mm <= (start + length) * 1e3; mm += stepMm) yield mm;
}

function line(pen, points) {
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  pen.stroke();
}
