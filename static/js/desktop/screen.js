// The picture, its size, and the pointer that is drawn over it.

import { Direct } from "./direct.js";

export class Screen {
  stage = document.getElementById("stage");
  element = document.getElementById("picture");
  canvas = this.element.querySelector("canvas");
  width = 0;
  height = 0;
  #video = this.element.querySelector("video");
  #pointer = document.getElementById("pointer");
  #route = null;

  constructor() {
    // What was there stays until the new route has a frame to show.
    this.#video.addEventListener("loadeddata", () => this.#reveal());
    this.canvas.addEventListener("drawn", () => this.#route && !(this.#route instanceof Direct) && this.#reveal("canvas"));
  }

  show(route) {
    this.#route = route;
    if (!(route instanceof Direct)) return;
    if (this.#video.srcObject === route.picture) {
      this.#video.requestVideoFrameCallback(() => this.#reveal());
    } else {
      this.#video.srcObject = route.picture;
      this.#video.play().catch(() => {}); // Refused only when another stream has taken its place.
    }
  }

  clear() {
    this.#video.srcObject = null;
    this.canvas.width = 0;
    this.#pointer.hidden = true;
    delete this.stage.dataset.shows;
  }

  #reveal(which = this.#route instanceof Direct && "video") {
    if (which && this.stage.dataset.shows !== which) this.stage.dataset.shows = which;
  }

  resize({ width, height }) {
    Object.assign(this, { width, height });
    // The video's sides are even, so it may have a column or a row more than the screen.
    this.#set({ width, height, "video-width": width + (width % 2), "video-height": height + (height % 2), density: devicePixelRatio });
  }

  shape({ png, hot_x: x, hot_y: y }) {
    const url = `data:image/png;base64,${png.replace(/[^\w+/=]/g, "")}`;
    this.#pointer.src = url;
    this.#set({ cursor: `url("${url}") ${Number(x)} ${Number(y)}, default`, "hot-x": x, "hot-y": y });
  }

  /** Draws the device's pointer at a pixel of the picture. Without one, the browser's own pointer stands for it. */
  point(at) {
    this.#pointer.hidden = !(at && at.x >= 0 && at.y >= 0 && at.x < this.width && at.y < this.height);
    if (at) Object.assign(this.#pointer.style, { left: `${(100 * at.x) / this.width}%`, top: `${(100 * at.y) / this.height}%` });
  }

  /** The pixel of the picture that is under an event. */
  pixel({ clientX, clientY }) {
    const box = this.element.getBoundingClientRect();
    const along = (offset, shown, size) => Math.max(0, Math.min(size - 1, Math.floor((offset * size) / shown) || 0));
    return { x: along(clientX - box.left, box.width, this.width), y: along(clientY - box.top, box.height, this.height) };
  }

  #set(values) {
    for (const [name, value] of Object.entries(values)) this.element.style.setProperty(`--${name}`, value);
  }
}
