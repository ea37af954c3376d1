// The small panel with the path, latency, frame rate and bit rate.

import { gettext } from "../words.js";

const PATHS = { direct: gettext("Direct"), turn: gettext("TURN relay"), manager: gettext("Through the Manager") };

export class Gauges {
  #panel = document.getElementById("gauges");
  #route = null;
  #last = null;

  show(route) {
    this.#route = route;
    this.#last = null;
    for (const name of ["path", "latency", "frames", "bits"]) this.#write(name, "");
    if (route) this.read();
  }

  /** At each of the device's pings, which carries the round trip of the one before. */
  async read(roundTripMs) {
    const route = this.#route;
    const now = await route.measure().catch(() => {});
    if (!now || route !== this.#route) return;
    now.at = performance.now();
    this.#write("path", PATHS[now.path]);
    if (Number.isFinite(roundTripMs)) this.#write("latency", `${roundTripMs || "<1"} ms`);
    const last = (this.#last ??= now);
    const seconds = (now.at - last.at) / 1000;
    if (seconds < 0.5) return;
    const kilobits = ((now.bytes - last.bytes) * 8) / seconds / 1000;
    this.#write("frames", `${Math.round((now.frames - last.frames) / seconds)} fps`);
    this.#write("bits", kilobits < 1000 ? `${Math.round(kilobits)} kbit/s` : `${(kilobits / 1000).toFixed(1)} Mbit/s`);
    this.#last = now;
  }

  #write(name, text) {
    this.#panel.querySelector(`[data-gauge="${name}"]`).textContent = text;
  }
}
