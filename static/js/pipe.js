// The browser's end of one pairing with a device. edge_agent/connections/pipe.py is the other.

const JSON_TAG = "j".charCodeAt(0);
const BYTES_TAG = "b".charCodeAt(0);
export const MAX_MESSAGE_BYTES = 512 << 10;
const MAX_WINDOW_BYTES = (4 << 20) - MAX_MESSAGE_BYTES;
const TELL_AFTER_BYTES = 8 << 10;
const TELL_AFTER_MS = 50;
const encoder = new TextEncoder();
const decoder = new TextDecoder();

/**
 * Messages arrive whole, in order and with no gap, until it closes. A handler may return a promise: the device is
 * told that the message was taken only once that settles, which is what slows the device down.
 */
export class Pipe {
  onmessage = () => {};
  onbytes = () => {};
  onclose = () => {};
  closed = false;
  windowBytes = MAX_WINDOW_BYTES;
  #socket;
  #sent = 0;
  #confirmed = 0;
  #taken = 0;
  #told = 0;
  #teller = null;
  #waiting = [];

  constructor(socket, iceServers) {
    this.#socket = socket;
    this.iceServers = iceServers;
  }

  /** An object, or a Uint8Array. Resolves once there was room to send it: to false if the pipe closed first. */
  send(message) {
    const isBytes = message instanceof Uint8Array;
    const body = isBytes ? message : encoder.encode(JSON.stringify(message));
    if (body.length >= MAX_MESSAGE_BYTES) throw new RangeError(`A message is limited to ${MAX_MESSAGE_BYTES} bytes.`);
    const data = new Uint8Array(body.length + 1);
    data[0] = isBytes ? BYTES_TAG : JSON_TAG;
    data.set(body, 1);
    return new Promise((resolve) => {
      this.#waiting.push({ data, resolve });
      this.#flush();
    });
  }

  #flush() {
    const limit = Math.min(this.windowBytes, MAX_WINDOW_BYTES);
    while (this.#waiting.length && (this.closed || this.#sent - this.#confirmed < limit)) {
      const { data, resolve } = this.#waiting.shift();
      this.#sent += data.length;
      if (this.#isUp) this.#socket.send(data);
      resolve(this.#isUp);
    }
  }

  get #isUp() {
    return !this.closed && this.#socket.readyState === WebSocket.OPEN;
  }

  #tell() {
    clearTimeout(this.#teller);
    this.#teller = null;
    this.#told = this.#taken;
    if (this.#isUp) this.#socket.send(JSON.stringify({ type: "took", total: this.#told }));
  }

  // For the socket's reader.

  async arrived(buffer) {
    const data = new Uint8Array(buffer);
    const body = data.subarray(1);
    try {
      await (data[0] === JSON_TAG ? this.onmessage(JSON.parse(decoder.decode(body))) : this.onbytes(body));
    } finally {
      this.#taken += data.length;
      if (this.#taken - this.#told >= TELL_AFTER_BYTES) this.#tell();
      else this.#teller ??= setTimeout(() => this.#tell(), TELL_AFTER_MS);
    }
  }

  confirmed(total) {
    this.#confirmed = total;
    this.#flush();
  }

  close() {
    if (this.closed) return;
    this.closed = true;
    this.#flush();
    this.onclose();
  }
}
