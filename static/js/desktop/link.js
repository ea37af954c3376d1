// Keeps the best route to the device in use: peer to peer while that works, and through the Manager otherwise.
// edge_agent/desktop/messages.py lists what may be sent.

import { Direct } from "./direct.js";
import { Relayed } from "./relayed.js";

// How long the first attempt has before the picture takes the other route. The attempt goes on, and may still win.
const ANSWER_MS = 2000;
const CONNECT_MS = 1500;
// The device pings each second.
const SILENCE_MS = 3000;
const GIVE_UP_MS = 15_000;
const RETRY_MS = [1000, 10_000, 60_000];
// The TURN credentials that come with a pipe last five minutes.
const CREDENTIALS_MS = 240_000;

export class Link {
  route = null;
  #canvas;
  #pipe = null;
  #relayed = null;
  #direct = null;
  #pairedAt = 0;
  #tickedAt = 0;
  #triedAt = 0;
  #waitUntil = 0;
  #failures = 0;
  #timer = null;

  /**
   * `onroute(route, stuck)` gets the new route, or null. `stuck` means that only WebCodecs is wanting for one.
   * `onstale()` asks for a new pipe.
   */
  constructor(canvas, { onmessage, onroute, onstale }) {
    this.#canvas = canvas;
    Object.assign(this, { onmessage, onroute, onstale });
  }

  attach(pipe) {
    this.#relayed?.close();
    const relayed = (this.#relayed = new Relayed(pipe, this.#canvas));
    this.#pipe = pipe;
    this.#pairedAt = Date.now();
    pipe.onmessage = (message) => this.#hear(relayed, message);
    pipe.onclose = () => this.#choose();
    if (!this.#isLive) {
      // Where the direct way has already failed, there is no reason to wait for it.
      if (!this.#timer) this.#waitUntil = performance.now() + ANSWER_MS;
      this.#try();
    }
    this.#timer ??= setInterval(() => this.#tick(), 250);
    this.#choose();
  }

  send(message) {
    this.route?.send(message);
  }

  close() {
    clearInterval(this.#timer);
    const routes = [this.#direct, this.#relayed];
    this.#timer = this.#pipe = this.#direct = this.#relayed = null;
    this.#failures = 0;
    for (const route of routes) route?.close();
    this.#choose();
  }

  get #isLive() {
    return Boolean(this.#direct?.isOpen) && performance.now() - this.#direct.heardAt < SILENCE_MS;
  }

  #try() {
    const old = this.#direct;
    this.#triedAt = performance.now();
    try {
      const direct = new Direct(this.#pipe, {
        onmessage: (message) => this.#hear(direct, message),
        onchange: () => this.#choose(),
      });
      this.#direct = direct;
    } catch {
      this.#direct = null; // WebRTC is switched off in this browser.
    }
    old?.close();
  }

  #tick() {
    const now = performance.now();
    const direct = this.#direct;
    // When it is this page that stood still, the device's pings are still in its queue.
    if (direct && direct === this.route && now - this.#tickedAt > SILENCE_MS / 2) direct.heardAt = now;
    this.#tickedAt = now;
    if (direct && now - Math.max(direct.heardAt, this.#triedAt) > GIVE_UP_MS) direct.close();
    const due = now - this.#triedAt > RETRY_MS[Math.min(this.#failures, RETRY_MS.length - 1)];
    if (direct?.closed && due && !this.#pipe.closed) {
      this.#failures += 1;
      // A new pipe interrupts the picture, so that is not worth doing for ever.
      const stale = Date.now() - this.#pairedAt > CREDENTIALS_MS && this.#pipe.iceServers.some(({ username }) => username);
      if (stale && this.#failures <= RETRY_MS.length) this.onstale();
      else this.#try();
    }
    this.#choose();
  }

  #choose() {
    const hoping = this.#direct && !this.#direct.closed && performance.now() < this.#waitUntil;
    const fallsBack = !this.#isLive && !hoping && Boolean(this.#pipe) && !this.#pipe.closed;
    const stuck = fallsBack && !this.#relayed.codecs.length;
    let route = fallsBack && !stuck ? this.#relayed : null;
    if (this.#isLive) [route, this.#failures, this.#waitUntil] = [this.#direct, 0, 0];
    if (route === this.route && stuck === this.stuck) return;
    Object.assign(this, { route, stuck });
    this.#claim();
    this.onroute(route, stuck);
  }

  #claim() {
    this.send({ type: "use", codecs: this.route?.codecs });
  }

  #hear(route, message) {
    if (message.type === "ping") route.send({ type: "pong", at_ms: message.at_ms });
    if (message.type === "answer") {
      this.#direct?.accept(message);
      if (this.#waitUntil > performance.now()) this.#waitUntil = performance.now() + CONNECT_MS;
    } else if (route === this.route) {
      if (message.type === "dropped") this.#claim();
      else this.onmessage(message);
    }
  }
}
