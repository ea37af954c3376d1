// Requests to the device. edge_agent/transfers/requests.py says what they are.

import { gettext, translated } from "../words.js";

// Little enough that a listing doesn't wait long behind an upload.
const WINDOW_BYTES = 1 << 20;

export class Failure extends Error {
  constructor({ detail, ...fields }) {
    super(translated(detail));
    Object.assign(this, fields);
  }
}

export class Device {
  pipe = null;
  #onnews;
  #asked = new Map();
  #number = 0;

  /** `onnews(message)` gets what the device says unasked. */
  constructor(onnews) {
    this.#onnews = onnews;
  }

  attach(pipe) {
    this.pipe = Object.assign(pipe, { windowBytes: WINDOW_BYTES });
    pipe.onmessage = (message) => this.#hear(message);
    pipe.onclose = () => {
      this.pipe = null;
      for (const id of this.#asked.keys()) this.#hear({ id, type: "failed", code: "lost", detail: gettext("The connection broke off.") });
    };
  }

  /** Resolves to the device's `done`, or throws a Failure. `onpart` gets the messages that come before. */
  ask(request, onpart = () => {}) {
    if (!this.pipe) return Promise.reject(new Failure({ code: "away", detail: gettext("The device is not connected.") }));
    const id = ++this.#number;
    this.pipe.send({ ...request, id });
    return new Promise((resolve, reject) => this.#asked.set(id, { resolve, reject, onpart }));
  }

  /** The same for a change, which may have been made even though no answer came. */
  change(request) {
    return this.ask(request).catch((failure) => {
      throw failure.code === "lost" ? inDoubt() : failure;
    });
  }

  #hear(message) {
    const asked = this.#asked.get(message.id);
    if (!asked) return this.#onnews(message);
    if (message.type !== "done" && message.type !== "failed") return void asked.onpart(message);
    this.#asked.delete(message.id);
    if (message.type === "done") asked.resolve(message);
    else asked.reject(new Failure(message));
  }
}

export const inDoubt = () =>
  new Failure({ code: "unknown", detail: gettext("The connection broke off, so it is unknown whether this was done. Look at the folder.") });
