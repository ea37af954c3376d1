// Text between the two clipboards: by itself where the browser allows that, and through a small panel otherwise.

import { pieces } from "./keyboard.js";
import { gettext } from "../words.js";

const MAX_BYTES = 1 << 20;
const PART_CHARS = 4096;

export class Clipboard {
  #dialog = document.getElementById("clipboard");
  #box = this.#dialog.querySelector("textarea");
  #waiting = document.getElementById("clipboard-waiting");
  #sharing = document.getElementById("clipboard-sharing");
  #hands;
  #warn;
  #parts = [];
  // What the device is known to hold.
  #shared = null;
  // The device's text could not be put on this computer's clipboard, whose older text must not replace it.
  #deviceIsNewer = false;

  constructor(hands, warn) {
    this.#hands = hands;
    this.#warn = warn;
    const on = (name, action) => this.#dialog.querySelector(`[data-clipboard="${name}"]`).addEventListener("click", action);
    on("send", () => {
      this.#deviceIsNewer = this.#send(this.#box.value);
      if (this.#deviceIsNewer) this.#dialog.close();
    });
    on("copy", () => {
      this.#box.select();
      document.execCommand("copy"); // The clipboard API is missing on plain HTTP.
      this.#deviceIsNewer = false;
      this.#dialog.close();
    });
    this.#dialog.addEventListener("close", () => (this.#waiting.hidden = true));
    addEventListener("blur", () => (this.#deviceIsNewer = false));
    this.#watchPermission();
  }

  async #watchPermission() {
    // Only Chromium can grant this for good. Other browsers would ask at each reading.
    this.permission = await navigator.permissions?.query({ name: "clipboard-read" }).catch(() => {});
    // The permission is for the whole site, so each device needs a choice of its own.
    const key = `share-clipboard ${location.pathname}`;
    const show = () => {
      this.#sharing.closest("label").hidden = !navigator.clipboard || !["prompt", "granted"].includes(this.permission?.state);
      this.#sharing.checked = this.permission?.state === "granted" && key in localStorage;
    };
    this.#sharing.addEventListener("change", () => {
      if (!this.#sharing.checked) return localStorage.removeItem(key);
      localStorage.setItem(key, "");
      navigator.clipboard.readText().catch(show); // The browser asks now, if it must.
    });
    this.permission?.addEventListener("change", show);
    show();
  }

  /** Sends what was copied elsewhere, so that the device's own Paste command finds it. */
  async look() {
    if (!this.#sharing.checked || this.permission.state !== "granted" || !this.#hands.active) return;
    this.offer(await navigator.clipboard.readText().catch(() => ""));
  }

  offer(text) {
    if (text && !this.#deviceIsNewer && text.replaceAll("\r\n", "\n") !== this.#shared) this.#send(text);
  }

  /** After a change of route or of control, the device may hold anything. */
  forget() {
    this.#shared = null;
  }

  async hear({ text, first, last }) {
    if (first) this.#parts = [];
    if (this.#parts.length <= MAX_BYTES / PART_CHARS) this.#parts.push(text);
    if (!last) return;
    const whole = (this.#box.value = this.#parts.join(""));
    this.#shared = whole.replaceAll("\r\n", "\n");
    this.#deviceIsNewer = true;
    try {
      await navigator.clipboard.writeText(whole);
      this.#deviceIsNewer = false;
    } catch {
      // It stays in the panel.
    }
    this.#waiting.hidden = !this.#deviceIsNewer;
  }

  #send(text) {
    if (new Blob([text]).size > MAX_BYTES) {
      this.#dialog.close();
      this.#warn(gettext("The clipboard was not sent, because it is limited to 1 MiB of text."));
      return false;
    }
    const parts = text ? pieces(text, PART_CHARS) : [""];
    parts.forEach((part, index) => this.#hands.send({ type: "clipboard", text: part, first: !index, last: index === parts.length - 1 }));
    this.#shared = text.replaceAll("\r\n", "\n");
    return true;
  }
}
