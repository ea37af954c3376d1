// The panel of uploads and downloads.

import { byId, copyOf, part } from "./elements.js";
import { shown, shownText, size, spelled } from "./names.js";
import { gettext, translated } from "../words.js";

const SPEED_OVER_MS = 3000;
const DRAW_EVERY_MS = 100;
const TONES = { succeeded: "good", cancelled: "quiet", unknown: "warn" };
const panel = byId("transfers");
const list = panel.querySelector("ul");

function tidy() {
  panel.hidden = !list.childElementCount;
  byId("clear-transfers").hidden = !list.querySelector("[data-ended]");
}

byId("clear-transfers").onclick = () => {
  for (const row of list.querySelectorAll("[data-ended]")) row.remove();
  tidy();
};

export class Row {
  #element = copyOf("transfer-row");
  #samples = [];

  constructor(direction, name, { cancel, retry }) {
    this.#element.dataset.direction = direction;
    this.#part("name").append(shown(name));
    this.#part("bar").ariaLabel = gettext("Progress of %(name)s", { name: spelled(name) });
    this.#part("cancel").onclick = cancel;
    this.#part("retry").onclick = retry;
    list[direction === "up" && list.querySelector("li:not([data-ended])") ? "append" : "prepend"](this.#element);
    this.waiting();
  }

  #part(name) {
    return part(this.#element, name);
  }

  waiting() {
    delete this.#element.dataset.ended;
    this.#samples = [];
    this.#part("status").textContent = gettext("Waiting");
    this.#part("bar").value = 0;
    tidy();
  }

  progress(done, total, before = "") {
    const now = performance.now();
    if (done < total && now - this.#samples.at(-1)?.at < DRAW_EVERY_MS) return;
    this.#samples.push({ at: now, done });
    while (this.#samples.length > 2 && now - this.#samples[0].at > SPEED_OVER_MS) this.#samples.shift();
    const [first] = this.#samples;
    const speed = done > first.done && now > first.at ? ` · ${size(((done - first.done) * 1000) / (now - first.at))}/s` : "";
    this.#part("status").textContent = before + gettext("%(done)s of %(total)s", { done: size(done), total: size(total) }) + speed;
    this.#part("bar").value = total ? done / total : 0;
  }

  end({ code, detail, sha256 }) {
    const status = this.#part("status");
    this.#element.dataset.ended = TONES[code] ?? "bad";
    status.replaceChildren(shownText(translated(detail)));
    if (sha256) status.append(" · SHA-256 ", Object.assign(document.createElement("code"), { textContent: sha256 }));
    tidy();
  }

  remove() {
    this.#element.remove();
    tidy();
  }
}
