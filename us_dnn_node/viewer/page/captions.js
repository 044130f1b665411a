// The words that say what a picture shows. Each is made from the picture's own frame.

import { fileName, seconds } from "./drawing.js";

const ORIGINS = {
  plain: "its mask on plain B-mode",
  smoothed: "its mask on smoothed B-mode",
  painted: "paints its targets black",
  echogenicity: "its estimate of the tissue",
  own: "its own image",
};

export const dateOf = (ms) => new Date(ms).toLocaleString("sv");

// Returns the titles of the two images, each as a name and a remark.
export function titles({ model, origin, wave_count: waves }) {
  const plain = waves > 1 ? `plain delay-and-sum of ${waves} waves` : "plain delay-and-sum";
  return [
    ["B-mode", plain],
    [fileName(model) || "Model", ORIGINS[origin]],
  ];
}

export function sourceName({ note, source, driver }) {
  if (note) return fileName(note.path);
  if (source === "simulated")
    return driver?.source === "simulator" ? `Simulation (${driver.scenario})` : "Simulation";
  return source === "live" ? "Live scanner" : "Replay";
}

// Returns the source and the date, and for a recording the place in it.
export function caption(frame) {
  const { note } = frame;
  if (!note) return `${sourceName(frame)} · ${dateOf(frame.time)}`;
  const place = `${seconds(note.time_s)} s, frame ${note.index}`;
  const date = note.recorded_s
    ? `recorded ${dateOf(note.recorded_s * 1e3)}`
    : `replayed ${dateOf(frame.time)}`;
  return `${note.path} · ${place} · ${date}`;
}

// Returns how a bag's replay agrees with the run that was recorded.
export function agreement(frame) {
  return frame.note?.recorded_s ? `${modelAgreement(frame)}\n${targetAgreement(frame)}` : "";
}

function modelAgreement({ model, note: { model: live } }) {
  const name = fileName(model);
  if (!live) return `Model ${name}; the bag does not say which was live.`;
  if (!live.stand_in)
    return `Model ${name}, not the live one: ${live.name} is missing, changed or unusable here. Give it with --model.`;
  if (live.stand_in !== model)
    return `Model ${name}, as you asked; ${fileName(live.name)} was live.`;
  return live.is_same_file
    ? `Model ${name}, as live.`
    : `Model ${name}, as live, though its file has changed since.`;
}

function targetAgreement({ targets, note }) {
  if (!note.targets) return "The bag does not say which target was selected here.";
  const [live, own] = [note.targets, targets].map(
    (list) => list.find(({ selected }) => selected)?.id,
  );
  if (own === live)
    return own === undefined ? "No target selected, as live." : `Target #${own} selected, as live.`;
  if (own === undefined) return `No target selected here; #${live} was live.`;
  return `Target #${own} selected, as you asked; ${live === undefined ? "none" : `#${live}`} was live.`;
}

export const unfitWarning = ({ model, unfit_to_steer: isUnfit }) =>
  isUnfit ? `${fileName(model)} is unfit to steer: it marks too much in real tissue.` : "";
