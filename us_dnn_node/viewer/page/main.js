// Keeps the page in step with the server, and sends the buttons to the guard.

import { Scan } from "./scan.js";

const SILENCE_MS = 400;
const RECONNECT_MS = 500;

const element = (id) => document.getElementById(id);
const scan = new Scan(element("scan"));
let hasPicture = false;
let silence;

function write(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

function showStatus(state, reason) {
  element("status").dataset.state = state;
  element("arm").disabled = state !== "disarmed" && state !== "fault";
  write("state", state);
  write("reason", reason);
}

function showTarget(target) {
  const mm = (metres) => `${Math.abs(metres * 1e3).toFixed(1)} mm`;
  const side = Math.abs(target?.x_m) >= 0.05e-3 ? (target.x_m > 0 ? " right" : " left") : "";
  write("offset", target ? mm(target.x_m) + side : "–");
  write("depth", target ? mm(target.z_m) : "–");
  write("diameter", target ? mm(2 * Math.sqrt(target.area_m2 / Math.PI)) : "–");
}

function show(packet) {
  const bytes = new Uint8Array(packet);
  const split = bytes.indexOf(10);
  const view = JSON.parse(new TextDecoder().decode(bytes.subarray(0, split)));
  if (view.picture) {
    scan.setPicture(view.picture, bytes.subarray(split + 1));
    write("source", view.picture.source);
    hasPicture = true;
  }
  scan.draw(view.targets);
  write("notice", view.fresh ? "" : hasPicture ? "No new frames" : "Waiting for frames");
  write("rate", view.fresh ? `${view.rate_hz.toFixed(0)} per second` : "–");
  write("count", view.fresh ? String(view.targets.length) : "–");
  showTarget(view.targets.find((target) => target.selected));
  showStatus(view.status?.state ?? "unknown", view.status?.reason ?? "no word from the guard");
}

function showDisconnected() {
  write("notice", "Not connected");
  write("rate", "–");
  write("count", "–");
  showTarget(undefined);
  showStatus("unknown", "no connection to the viewer node");
}

// The page asks for each update, so none can queue up behind a slow one.
function connect() {
  const socket = new WebSocket(`ws://${location.host}/stream`);
  socket.binaryType = "arraybuffer";
  socket.onopen = () => socket.send("next");
  socket.onmessage = ({ data }) => {
    clearTimeout(silence);
    silence = setTimeout(showDisconnected, SILENCE_MS);
    show(data);
    requestAnimationFrame(() => socket.send("next"));
  };
  socket.onclose = () => {
    showDisconnected();
    setTimeout(connect, RECONNECT_MS);
  };
}

async function ask(command) {
  write("refusal", "");
  const reply = await fetch(command, { method: "POST", signal: AbortSignal.timeout(2000) })
    .then((response) => response.json())
    .catch(() => ({ success: false, message: "no connection to the viewer node" }));
  if (!reply.success) write("refusal", `Could not ${command}: ${reply.message}.`);
}

element("stop").onpointerdown = element("stop").onclick = () => ask("stop");
element("arm").onclick = () => ask("arm");
addEventListener("keydown", (event) => event.key === "Escape" && ask("stop"));
connect();
