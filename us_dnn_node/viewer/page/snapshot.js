// Both pictures as one PNG file, with all that is needed to say what they show.

import { agreement, caption, dateOf, unfitWarning } from "./captions.js";
import { AMBER, FONT, WHITE, fileName, label, seconds } from "./drawing.js";

const MARGIN_PX = 12;
const LINE_PX = 17;
const NAME_LETTERS = 60; // A longer recording's name is cut, so that the file can be saved.
const DOWNLOAD_MS = 60e3; // The browser needs the image until it has saved it.

// Saves the canvases side by side, and returns the file's name.
export function saveSnapshot([first, second], frame, settings) {
  const sheet = document.createElement("canvas");
  const pen = sheet.getContext("2d");
  pen.font = FONT;
  const lines = [
    [WHITE, [caption(frame), !frame.note && frame.state].filter(Boolean).join(" · ")],
    [WHITE, agreement(frame).replace("\n", " ")],
    [AMBER, [frame.trouble, unfitWarning(frame)].filter(Boolean).join(" · ")],
    [WHITE, [...settings, "research use only"].join(" · ")],
  ].flatMap(([colour, text]) =>
    wrapped(pen, text, 2 * (first.clientWidth - MARGIN_PX)).map((line) => [colour, line]),
  );

  const height = first.height + (lines.length * LINE_PX + MARGIN_PX) * devicePixelRatio;
  Object.assign(sheet, { width: first.width + second.width, height });
  pen.fillRect(0, 0, sheet.width, sheet.height);
  pen.drawImage(first, 0, 0);
  pen.drawImage(second, first.width, 0);
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = FONT;
  lines.forEach(([colour, text], index) =>
    label(pen, colour, text, MARGIN_PX, first.clientHeight + (index + 1) * LINE_PX),
  );

  const { note, source, time } = frame;
  const place = note
    ? `${fileName(note.path).slice(0, NAME_LETTERS)}_at_${seconds(note.time_s)}s`
    : source;
  const download = `${place}_${dateOf(note?.recorded_s * 1e3 || time)
    .replace(" ", "_")
    .replaceAll(":", "-")}.png`;
  sheet.toBlob((blob) => {
    const href = URL.createObjectURL(blob);
    Object.assign(document.createElement("a"), { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MS);
  });
  return download;
}

// Breaks a text between words, and within any word of more than 30 letters, such as a path.
function wrapped(pen, text, width) {
  const lines = [];
  for (const piece of text.match(/\S{1,30}\s*/gu) ?? []) {
    if (lines.length && pen.measureText(lines.at(-1) + piece).width <= width)
      lines[lines.length - 1] += piece;
    else lines.push(piece);
  }
  return lines;
}
