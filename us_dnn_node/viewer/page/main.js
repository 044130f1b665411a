// Keeps the page in step with the server.

import { Controls } from "./controls.js";
import { BLUE, GREEN, RED, WHITE, element, offset, set, write } from "./drawing.js";
import { Header } from "./header.js";
import { release } from "./held.js";
import { Link } from "./link.js";
import { tellOutcome } from "./messages.js";
import { Plot } from "./plots.js";
import { Replay } from "./replay.js";
import { Screen } from "./screen.js";
import { SideView } from "./side_view.js";

const SILENCE_MS = 250; // After this long without a packet, the pictures are marked as old.
const LOST_MS = 1200; // The state and the buttons wait longer, or a busy computer makes them blink.
const NUMBERS_MS = 100; // Numbers that change faster cannot be read.
const HIGH_FORCE_SHARE = 0.8; // The force turns red at this share of its limit.

const link = new Link({ show, lost, reply, held: () => controls.held() });
const controls = new Controls(link);
const screen = new Screen(
  (id, event) => controls.select(id, event),
  (isFrozen) => replay.freeze(isFrozen),
);
const replay = new Replay(link, () => screen.freeze(false));
const header = new Header(link, () => replay.endFreeze());
const errors = new Plot(element("error-plot"), GREEN);
const forces = new Plot(element("force-plot"), WHITE);
const sideView = new SideView(element("side"));
// The browser's compositor runs this, so it shows even while the script is stuck.
const hung = element("hung").animate({ opacity: [1, 1] }, { delay: SILENCE_MS, duration: 1e9 });
let timers = [];
let latest = {};
let scene;
let shownAt = 0;
let numbersAt = 0;

function show(view) {
  const now = performance.now();
  if (now - shownAt > SILENCE_MS) release(); // After a hang, what is held must be pressed anew.
  latest = view;
  shownAt = now;
  timers.forEach(clearTimeout);
  timers = [setTimeout(fallSilent, SILENCE_MS), setTimeout(showUnconnected, LOST_MS, "silent")];
  hung.currentTime = 0;
  hung.play();
  screen.show(view);
  showControls(view);
  const isCurrent = view.frames === "fresh" || view.frames === "paused";
  errors.add(isCurrent ? view.targets.find((target) => target.selected)?.x_m * 1e3 : NaN);
  forces.add(view.force_n);
  if (now - numbersAt < NUMBERS_MS) return;
  numbersAt = now;
  showNumbers(view, isCurrent);
}

function reply(action, refusal) {
  tellOutcome(action, refusal);
  header.reply(action);
  replay.reply(action);
}

function showControls(view) {
  controls.show(view);
  header.show(view);
  replay.show(view, screen.frame);
}

function fallSilent() {
  hung.cancel();
  release();
  screen.show({ frames: "lost" });
  showNumbers({ limits: latest.limits }, false);
}

// `why` is one of the keys of DISCONNECTED in status.js.
function showUnconnected(why) {
  fallSilent();
  showControls({ link: why, limits: latest.limits, replay: latest.replay });
}

function lost(why) {
  timers.forEach(clearTimeout);
  controls.forget();
  showUnconnected(why);
}

function showNumbers(view, isCurrent) {
  const picture = screen.frame;
  const targets = screen.isRecent ? picture?.targets : undefined;
  const isFlowing = ["fresh", "late", "ahead", "repeating"].includes(view.frames);
  write("source", picture?.source ?? "no frames");
  set(element("source").dataset, { kind: isCurrent && picture ? picture.source : "" });
  const rate = view.rate_hz >= 1 ? view.rate_hz.toFixed(0) : "< 1";
  write("rate", isFlowing ? `${rate} Hz` : "–");
  const age =
    view.age_s < 1 ? `${(view.age_s * 1e3).toFixed(0)} ms` : `${view.age_s?.toFixed(0)} s`;
  write(
    "age",
    Number.isFinite(view.age_s) && !["paused", "ahead"].includes(view.frames) ? age : "–",
  );
  write("waves", String(picture?.wave_count ?? "–"));
  write("drops", String(view.dnn?.dropped ?? "–"));
  controls.showTargets(targets, screen.obstacleToSelecting);
  write("stop-key", document.hasFocus() ? "Esc" : ""); // Keys reach only the window in front.

  const selected = targets?.find((target) => target.selected);
  write("offset", selected ? offset(selected.x_m) : "–");
  const reach = [1, 2, 5, 10, 20].find((limit) => errors.peak <= limit) ?? 50;
  errors.draw(-reach, reach, [
    [reach, `${reach} R`],
    [0, "0 mm", BLUE],
    [-reach, `${reach} L`],
  ]);

  const { contact_force_n: wanted = 3, max_axial_force_n: most = 10 } = view.limits ?? {};
  write(
    "force",
    Number.isFinite(view.force_n)
      ? `${view.force_n.toFixed(1).replace("-0.0", "0.0")} N`
      : "no reading",
  );
  element("force").classList.toggle("absent", !Number.isFinite(view.force_n));
  element("force").classList.toggle("high", view.force_n >= HIGH_FORCE_SHARE * most);
  const limits = view.limits
    ? [
        [wanted, `${wanted} N`, BLUE],
        [most, `${most} N`, RED],
      ]
    : [];
  forces.draw(-0.03 * most, 1.03 * most, [[0, "0"], ...limits]);

  scene = view.scene ?? scene;
  if (scene) {
    element("phantom").hidden = false;
    sideView.draw(scene, picture);
  }
}
