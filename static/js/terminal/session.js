// Joins xterm.js to the device's shell. edge_agent/terminal/messages.py says what passes between them.

import { Connection } from "../connection.js";
import { Keys } from "./keys.js";
import { gettext } from "../words.js";

// Ends any sequence that was cut off, resets the terminal, and shows the cursor, which a reset leaves as it was.
const RESET = "\x18\x1bc\x1b[?25h";
const MAX_UNDRAWN_BYTES = 8 << 20;
const REDACT_PATIENCE_MS = 15_000;
const encoder = new TextEncoder();

/** Events: `start` with the device's message, `live`, `end`, `waiting`, and `dropped` with a count of bytes. */
export class Session extends EventTarget {
  keys = new Keys(() => this.#tell("waiting"));
  replaying = false;
  // May change what a person has typed, or return nothing to hold it back.
  filter = (text) => text;
  #term;
  #connection;
  #page = crypto.getRandomValues(new Uint32Array(4)).join("-");
  #pipe = null;
  #at = null;
  #wanted;
  #undrawn = 0;
  #byPerson = false;
  #asked = new Map();
  #lastId = 0;

  /** `wanted()` gives the size that would fill the window. */
  constructor(term, wanted) {
    super();
    this.#term = term;
    this.#wanted = wanted;
    this.#connection = new Connection({ onpipe: (pipe) => this.#attach(pipe), onend: () => this.#end() });
    term.onKey(() => (this.#byPerson = true));
    term.onData((text) => this.#input(text));
    term.onBinary((text) => this.id && this.keys.add(Uint8Array.from(text, (char) => char.charCodeAt(0))));
    this.#connection.resume();
  }

  get id() {
    return this.#connection.id;
  }

  type(text) {
    this.#byPerson = true;
    this.#term.input(text);
  }

  paste(text) {
    this.#byPerson = true;
    this.#term.paste(text);
  }

  fit() {
    const { columns, rows } = this.#wanted();
    if (this.replaying) return;
    this.#term.resize(columns, rows);
    this.#pipe?.send({ type: "resize", columns, rows });
  }

  remember(line) {
    this.#pipe?.send({ type: "remember", line });
  }

  /** Resolves to the device's `{excerpt, signature}`. Rejects with words for the person. */
  redact(request) {
    const id = ++this.#lastId;
    return new Promise((resolve, reject) => {
      if (this.#pipe?.closed !== false) throw new Error(gettext("The terminal is not connected."));
      this.#asked.set(id, (reply) => (reply.problem ? reject(new Error(reply.problem)) : resolve(reply)));
      this.#pipe.send({ type: "redact", id, ...request });
      setTimeout(() => reject(new Error(gettext("The device did not redact the text, so no model was asked."))), REDACT_PATIENCE_MS);
    }).finally(() => this.#asked.delete(id));
  }

  #tell(name, detail) {
    this.dispatchEvent(new CustomEvent(name, { detail }));
  }

  #input(text) {
    // Apart from keys, what begins with Escape is xterm's own: an answer to a query, or a report of mouse or focus.
    const isReport = !this.#byPerson && text.startsWith("\x1b");
    this.#byPerson = false;
    if (!this.id || (isReport && this.replaying)) return;
    const dropped = this.keys.add(encoder.encode(isReport ? text : this.filter(text)));
    if (dropped) this.#tell("dropped", dropped);
  }

  #attach(pipe) {
    this.#pipe = pipe;
    pipe.onbytes = (data) => this.#draw(data);
    pipe.onmessage = (message) => this.#hear(pipe, message);
    pipe.send({ type: "hello", page: this.#page, at: this.#at, ...this.#wanted() });
  }

  #draw(data) {
    if (this.#at !== null) this.#at += data.length;
    this.#undrawn += data.length;
    const drawn = new Promise((resolve) => this.#term.write(data, resolve)).then(() => (this.#undrawn -= data.length));
    // A tab in the background gets few timers, and waiting for those would hold up the device's programs.
    return document.hidden && this.#undrawn < MAX_UNDRAWN_BYTES ? undefined : drawn;
  }

  #hear(pipe, message) {
    const inTurn = (step) => this.#term.write("", step);
    switch (message.type) {
      case "start":
        this.keys.attach(pipe, message);
        if (message.replay) {
          this.#at = null;
          inTurn(() => (this.replaying = true));
          this.#term.write(RESET);
        }
        return this.#tell("start", message);
      case "size":
        return inTurn(() => this.#term.resize(message.columns, message.rows));
      case "live":
        this.#at = message.at;
        return inTurn(() => {
          this.replaying = false;
          this.fit();
          this.#tell("live");
        });
      case "done":
        return this.keys.confirmed(message.total);
      case "dropped":
        return this.#tell("dropped", message.count);
      case "redacted":
        return this.#asked.get(message.id)?.(message);
    }
  }

  #end() {
    this.#pipe = this.#at = null;
    this.keys.clear();
    this.#term.write("\x18\x1b[?25l\x1b[?1000l", () => (this.replaying = false)); // The last screen can be selected.
    this.#tell("end");
  }
}
