// The connection to the viewer node.
//
// The server sends one packet, and the next only after the answer. That answer is the heartbeat,
// and is sent only from an animation frame: a hung or hidden page sends none.

import { tellAsked } from "./messages.js";

const RECONNECT_MS = 500; // Soon enough to seem immediate, without flooding a busy server.
const ANSWER_MS = 2000; // Twice as long as the server waits for a node.
const NEWLINE = 10; // It ends the JSON of a packet, and the pixels follow.
const NO_CONNECTION = "this page has no connection to the viewer node";
// What the server's refusal of a connection means.
const REFUSALS = { 403: "outdated", 503: "crowded" };

export class Link {
  #socket;
  #packetTimeS = 0;
  #listener;
  #unanswered = new Set();
  #isStopConfirmed = false;

  // `listener` has show(view), held(), reply(action, refusal) and lost(why).
  constructor(listener) {
    this.#listener = listener;
    this.#connect();
  }

  // `event` is the click or key that asks. The server refuses some that have waited out a hang.
  ask(action, event, fields = {}) {
    const waited_s = event ? (performance.now() - event.timeStamp) / 1e3 : 0;
    tellAsked(action);
    if (this.#send({ action, waited_s, ...fields })) this.#unanswered.add(action);
    else this.#listener.reply(action, NO_CONNECTION);
  }

  // By both ways at once: the socket is quicker, and the request works without it.
  async stop() {
    this.#isStopConfirmed = false;
    this.#send({ action: "stop" });
    const options = { method: "POST", signal: AbortSignal.timeout(ANSWER_MS) };
    const answer = fetch(`stop${location.search}`, options).then((response) => response.json());
    tellAsked("stop");
    const { stop } = await answer.catch(() => ({ stop: NO_CONNECTION }));
    this.#replyToStop(stop);
  }

  // Once either way has confirmed a stop, the other's answer is no news.
  #replyToStop(refusal) {
    if (this.#isStopConfirmed) return;
    this.#isStopConfirmed = !refusal;
    this.#listener.reply("stop", refusal);
  }

  #send(message) {
    if (this.#socket.readyState !== WebSocket.OPEN) return false;
    this.#socket.send(JSON.stringify({ packet_time_s: this.#packetTimeS, ...message }));
    return true;
  }

  #connect() {
    const socket = (this.#socket = new WebSocket(`ws://${location.host}/stream${location.search}`));
    socket.binaryType = "arraybuffer";
    socket.onmessage = ({ data }) => {
      requestAnimationFrame(() => {
        if (socket.readyState === WebSocket.OPEN) this.#draw(data);
      });
    };
    socket.onclose = async () => {
      for (const action of this.#unanswered)
        this.#listener.reply(action, "the connection broke before the answer came");
      this.#unanswered.clear();
      this.#listener.lost(await whyClosed());
      setTimeout(() => this.#connect(), RECONNECT_MS);
    };
  }

  #draw(packet) {
    const bytes = new Uint8Array(packet);
    const split = bytes.indexOf(NEWLINE);
    const view = JSON.parse(new TextDecoder().decode(bytes.subarray(0, split)));
    if (view.picture) view.picture.pixels = bytes.subarray(split + 1);
    this.#packetTimeS = view.packet_time_s;
    this.#listener.show(view);
    for (const [action, refusal] of Object.entries(view.replies)) {
      this.#unanswered.delete(action);
      if (action === "stop") this.#replyToStop(refusal);
      else this.#listener.reply(action, refusal);
    }
    this.#send({ action: "alive", ...this.#listener.held() });
  }
}

// A browser does not say why a socket was refused, but a plain request for the same address does.
function whyClosed() {
  return fetch(`stream${location.search}`, { signal: AbortSignal.timeout(ANSWER_MS) })
    .then(({ status }) => REFUSALS[status] ?? "silent")
    .catch(() => "ended");
}
