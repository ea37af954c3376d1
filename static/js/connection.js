// Opens a connection to a device, keeps its socket up, and shows its state in connections/_status.html.

import { csrfToken } from "./csrf.js";
import { Pipe } from "./pipe.js";
import { gettext } from "./words.js";

const CLOSE_REPLACED = 4409;
const SILENCE_MS = 10_000;
const UNREACHABLE = gettext("The Manager can't be reached.");
const page = document.getElementById("connection").dataset;

async function call(method, path, body) {
  const headers = { "Content-Type": "application/json", "X-CSRFToken": csrfToken() };
  if ("guest" in page) headers["X-Guest"] = "true";
  const response = await fetch(`/api/v1/${path}`, { method, headers, body: body && JSON.stringify(body) });
  const reply = await response.json();
  return response.ok ? reply : { state: "ended", explanation: reply.detail };
}

function closeOnManager(id) {
  call("POST", `connections/${id}/close/`, {}).catch(() => {}); // Unheard, it lapses by itself.
}

/**
 * `onpipe(pipe)` is called each time the device is reached: at first, and after a reload or a break. `onend(ending)`
 * is called when the connection is over, after which the person may start another. `wanted()` gives the further
 * fields of a request. Any `[data-disconnect]` or `[data-connect]` button on the page works on it.
 */
export class Connection {
  id = null;
  #box = document.getElementById("connection");
  #key = `connection ${location.pathname}`;
  #socket = null;
  #pipe = null;
  #timer = null;
  #failures = 0;
  // A request for a connection is on its way.
  #asking = false;
  // Rises whenever what was under way no longer matters.
  #round = 0;

  constructor({ onpipe, onend = () => {}, wanted = () => ({}) }) {
    Object.assign(this, { onpipe, onend, wanted });
    if ("watchOnly" in page) this.wanted = () => ({ ...wanted(), view_only: true });
    document.addEventListener("click", ({ target }) => {
      if (target.closest("[data-connect]")) this.start();
      if (target.closest("[data-disconnect]")) this.close();
    });
  }

  /** Takes up this tab's last connection if that is still there and is the one wanted, and otherwise starts one. */
  async resume() {
    const last = sessionStorage.getItem(this.#key);
    const round = this.#round;
    const live = last && (await call("GET", `connections/?live=true&device=${this.#box.dataset.device}`).catch(() => {}));
    if (round !== this.#round) return;
    const found = document.cookie.includes(sessionStorage.getItem("sign-in")) && live?.results?.find(({ id }) => id === last);
    if (found) this.id = last;
    if (found && found.view_only === Boolean(this.wanted().view_only)) this.#dial();
    else await this.start();
  }

  /** A new connection, in place of any that is open. */
  async start() {
    this.close();
    this.#show("connecting");
    this.#asking = true;
    const { device, kind } = this.#box.dataset;
    const round = this.#round;
    const made = await call("POST", `devices/${device}/connections/`, { kind, ...this.wanted() }).catch(() => ({
      state: "ended",
      explanation: UNREACHABLE,
    }));
    if (round !== this.#round) return made.id && closeOnManager(made.id); // Or the device would ask, or wait, for nobody.
    if (made.state === "ended") return this.#end(made);
    this.id = made.id;
    this.#asking = false;
    sessionStorage.setItem(this.#key, made.id);
    sessionStorage.setItem("sign-in", csrfToken()); // It changes at each sign-in, and a connection belongs to one.
    this.#dial();
  }

  close() {
    if (this.id) closeOnManager(this.id);
    else if (!this.#asking) return;
    this.#end({ reason: "closed", explanation: gettext("You disconnected.") });
  }

  /** A new pipe on the same connection, which brings fresh TURN credentials. */
  redial() {
    this.#lost();
  }

  #show(state) {
    this.#box.dataset.state = state;
  }

  #dial() {
    const socket = (this.#socket = new WebSocket(`${location.origin.replace("http", "ws")}/ws/connections/${this.id}/`));
    socket.binaryType = "arraybuffer";
    socket.onmessage = ({ data }) => (typeof data === "string" ? this.#hear(JSON.parse(data)) : this.#pipe.arrived(data));
    socket.onclose = ({ code }) => this.#lost(code);
    this.#expectMore();
  }

  #expectMore() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#lost(), SILENCE_MS);
  }

  #hear(message) {
    this.#expectMore();
    this.#failures = 0;
    if (message.type === "took") this.#pipe.confirmed(message.total);
    if (message.type === "ended") this.#end(message);
    if (message.type === "progress") this.#show(message.state);
    if (message.type === "paired") {
      const servers = message.ice_servers.map((each) => (each.username ? each : { urls: each.urls }));
      this.#pipe = new Pipe(this.#socket, servers);
      this.#show("open");
      this.onpipe(this.#pipe);
    }
  }

  #drop() {
    this.#round += 1;
    clearTimeout(this.#timer);
    if (this.#socket) Object.assign(this.#socket, { onmessage: null, onclose: null }).close();
    this.#pipe?.close();
    this.#socket = this.#pipe = null;
  }

  async #lost(code) {
    if (code === CLOSE_REPLACED) return this.#end({ reason: "replaced", explanation: gettext("It was taken up in another tab.") });
    this.#drop();
    this.#show("reconnecting");
    const round = this.#round;
    // A socket that is refused doesn't say why.
    const row = this.#failures > 1 && (await call("GET", `connections/${this.id}/`).catch(() => {}));
    if (round !== this.#round) return;
    if (row?.state === "ended") this.#end(row);
    else this.#timer = setTimeout(() => this.#dial(), Math.min(2000, 250 * this.#failures++));
  }

  #end(ending) {
    this.#drop();
    this.id = null;
    this.#asking = false;
    sessionStorage.removeItem(this.#key);
    const remedy = this.#box.querySelector("[data-remedy]");
    const line = remedy.querySelector("code");
    line.textContent = line.dataset.text = ending.remedy ?? "";
    remedy.hidden = !ending.remedy;
    this.#box.querySelector("[data-explanation]").textContent = ending.explanation;
    this.#show("ended");
    this.onend(ending);
  }
}
