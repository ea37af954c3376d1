// Live elements: <div id="…" data-live="topic topic" data-src="/address" [data-pace="least ms between fetches"]>.
// One socket says which topic changed, and each element that named it fetches itself again.
import { morph } from "./morph.js";
import { managerTime } from "./times.js";

const CLOSE_FORBIDDEN = 4403;
const RETRY_MS = 3000;
const states = new WeakMap();
let socket;
let subscribed = new Set();
let failures = 0;

const elements = () => [...document.querySelectorAll("[data-live]")];
const topicsOf = (element) => element.dataset.live?.split(/\s+/).filter(Boolean) ?? [];
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function stateOf(element) {
  if (!states.has(element)) states.set(element, { busy: false, stale: false });
  return states.get(element);
}

async function load(element) {
  const headers = { "HX-Request": "true", "HX-Current-URL": location.href };
  const response = await fetch(element.dataset.src, { headers });
  const html = await response.text();
  if (!element.isConnected) return;
  if (response.headers.has("HX-Redirect")) return location.assign(response.headers.get("HX-Redirect"));
  if ([403, 404].includes(response.status)) return location.reload();
  if (!response.ok) throw new Error(`${response.status} from ${response.url}`);
  if (response.status === 204) return;
  morph(element, html);
  subscribe();
}

// One fetch in flight, and one more for however many changes came meanwhile.
export async function refresh(element) {
  const state = stateOf(element);
  state.stale = true;
  if (state.busy) return;
  state.busy = true;
  while (state.stale && element.isConnected && element.dataset.src) {
    state.stale = false;
    try {
      await load(element);
      await pause(document.hidden ? 2000 : Number(element.dataset.pace ?? 50));
    } catch (error) {
      console.warn("Could not refresh:", error);
      // With the socket down there is no need to insist: its return wakes every topic.
      state.stale = socket.readyState === WebSocket.OPEN;
      await pause(RETRY_MS);
    }
  }
  state.busy = false;
}

// Nothing is stored when a thing merely expires, so no topic would say so.
setInterval(() => {
  const lapsed = [...document.querySelectorAll("[data-lapses]")].find((each) => Date.parse(each.dataset.lapses) < managerTime());
  if (lapsed && socket?.readyState === WebSocket.OPEN) refresh(lapsed.closest("[data-live]"));
}, 1000);

export function subscribe() {
  if (socket?.readyState !== WebSocket.OPEN) return;
  for (const element of elements().filter((each) => !states.has(each))) {
    stateOf(element);
    // The Manager wakes each new topic once. A newcomer to old topics may have missed a change.
    if (topicsOf(element).every((topic) => subscribed.has(topic))) refresh(element);
  }
  const topics = new Set(elements().flatMap(topicsOf));
  if (topics.size === subscribed.size && [...topics].every((topic) => subscribed.has(topic))) return;
  subscribed = topics;
  socket.send(JSON.stringify({ topics: [...topics].slice(0, 200) }));
}

export function connect() {
  const note = document.getElementById("reconnecting");
  if (!note) return;
  socket = new WebSocket(`${location.origin.replace("http", "ws")}/ws/events/`);
  socket.onopen = () => {
    note.hidden = true;
    subscribed = new Set();
    subscribe();
  };
  socket.onmessage = (message) => {
    failures = 0;
    const { topic } = JSON.parse(message.data);
    elements().filter((element) => topicsOf(element).includes(topic)).forEach(refresh);
  };
  socket.onclose = ({ code }) => {
    if (code === CLOSE_FORBIDDEN) return location.reload();
    note.hidden = failures === 0;
    // A refused handshake doesn't say why. If the session has ended, a fetch finds out.
    if (failures > 0) elements().slice(0, 1).forEach(refresh);
    setTimeout(connect, Math.min(500 * 2 ** failures++, 10_000) * (0.5 + Math.random() / 2));
  };
}
