// Input on its way to the device. Each byte arrives once and in order, also across a break in the connection.

const CTRL_C = 3;
const CHUNK_BYTES = 8 << 10;
// Less than the device will hold, so that it always gets as far as reading a Ctrl-C.
const WINDOW_BYTES = 64 << 10;

const isInterrupt = (data) => data.length === 1 && data[0] === CTRL_C;

export class Keys {
  #pipe = null;
  #unsent = [];
  // What the device may not have, each with its position.
  #sent = [];
  #position = 0;
  #done = 0;

  /** `onchange()` is called whenever `waitingBytes` may have changed. */
  constructor(onchange) {
    this.onchange = onchange;
  }

  get waitingBytes() {
    return this.#unsent.reduce((sum, data) => sum + data.length, 0);
  }

  /** Returns how many bytes were dropped, which only Ctrl-C does. */
  add(data) {
    const dropped = isInterrupt(data) ? this.waitingBytes : 0;
    if (dropped) this.#unsent = [];
    for (let at = 0; at < data.length; at += CHUNK_BYTES) this.#unsent.push(data.subarray(at, at + CHUNK_BYTES));
    this.#flush();
    return dropped;
  }

  attach(pipe, { replay, received, done }) {
    // After a replay the counts may be another tab's, and say nothing about what this one sent.
    if (!replay) this.#unsent.unshift(...this.#sent.filter(({ at }) => at >= received).map(({ data }) => data));
    this.#pipe = pipe;
    this.#sent = [];
    this.#position = received;
    this.confirmed(done);
  }

  confirmed(total) {
    this.#done = total;
    this.#sent = this.#sent.filter(({ at }) => at >= total);
    this.#flush();
  }

  clear() {
    this.#unsent = [];
    this.#sent = [];
    this.onchange();
  }

  #flush() {
    while (this.#unsent.length && this.#pipe?.closed === false) {
      if (this.#position - this.#done >= WINDOW_BYTES && !isInterrupt(this.#unsent[0])) break;
      const data = this.#unsent.shift();
      this.#sent.push({ at: this.#position, data });
      this.#position += data.length;
      this.#pipe.send(data);
    }
    this.onchange();
  }
}
