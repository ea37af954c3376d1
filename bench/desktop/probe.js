// Runs in every viewer's page, before its own scripts. It looks at the picture once in each animation frame.
// Times are milliseconds on the machine's wall clock.

window.probe = {
  now: () => performance.timeOrigin + performance.now(),
  element: () => document.querySelector('#stage[data-shows="video"] video, #novnc canvas'),
  snapshots: [],

  /** The brightness along part of a row. Drawing either element elsewhere would copy all of it, and slow it down. */
  async row(x, y, width) {
    const element = this.element();
    if (element instanceof HTMLCanvasElement) {
      return element.width ? element.getContext("2d").getImageData(x, y, width, 1).data.filter((_, at) => at % 4 === 1) : [];
    }
    if (!element?.videoWidth) return [];
    const frame = new VideoFrame(element);
    const planes = new Uint8Array(3 * width);
    await frame.copyTo(planes, { rect: { x: x & ~1, y: y & ~1, width, height: 2 } });
    frame.close();
    return planes.subarray(0, width);
  },

  /** The step that a row through the stamp shows, or null. */
  decode(row) {
    const { bits, cell } = this.stamp;
    const dark = (index) => row[(index + 0.5) * cell] < 128;
    const places = [...Array(bits).keys()];
    return places.every((bit) => dark(bit) !== dark(bits + bit)) ? places.reduce((sum, bit) => sum + (dark(bit) << bit), 0) : null;
  },

  async step() {
    const { y, bits, cell } = this.stamp;
    return this.decode(await this.row(0, y, 2 * bits * cell));
  },

  /** When `seen` first held. */
  async until(seen) {
    const deadline = this.now() + 20_000;
    while (this.now() < deadline) {
      await new Promise(requestAnimationFrame);
      if (await seen()) return this.now();
    }
    throw new Error(`Never seen: ${seen}`);
  },

  /** `answered` becomes the time from the next press until this pixel has turned. */
  async expectTurn(x, y) {
    const dark = async () => (await this.row(x, y, 2))[0] < 128;
    const before = await dark();
    let pressed;
    addEventListener("pointerdown", (event) => (pressed = performance.timeOrigin + event.timeStamp), { capture: true, once: true });
    this.answered = this.until(async () => (await dark()) !== before).then((at) => at - pressed);
  },

  /** When each step was first shown, of those that appear in this time. */
  async follow(ms) {
    const shown = {};
    const end = this.now() + ms;
    let last = await this.step();
    await this.until(async () => {
      const step = await this.step();
      if (this.now() > end) return true;
      if (step > last) shown[(last = step)] = this.now();
    });
    return shown;
  },

  /** Keeps the whole picture, and says which step it shows. */
  async snapshot(width, height) {
    const context = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
    let step;
    await this.until(() => {
      context.drawImage(this.element(), 0, 0);
      return (step = this.decode(this.grey(context, this.stamp.y, 1))) !== null;
    });
    this.snapshots.push(context);
    return step;
  },

  grey(context, top, rows) {
    const { data } = context.getImageData(0, top, context.canvas.width, rows);
    const grey = new Uint8ClampedArray(data.length / 4);
    for (let at = 0; at < grey.length; at++) grey[at] = 0.299 * data[4 * at] + 0.587 * data[4 * at + 1] + 0.114 * data[4 * at + 2];
    return new Uint8Array(grey.buffer);
  },

  /** The remote program's text is set here, because Chromium smooths it as a desktop would. */
  typeset(lines, width, lineRows) {
    const context = new OffscreenCanvas(width, lines.length * lineRows).getContext("2d", { willReadFrequently: true });
    context.fillStyle = "white";
    context.fillRect(0, 0, width, context.canvas.height);
    Object.assign(context, { fillStyle: "black", font: '15px "DejaVu Sans Mono"' });
    lines.forEach((line, index) => context.fillText(line, 0, index * lineRows + 14));
    this.snapshots.push(context);
  },
};

probe.begin = (stamp) => {
  probe.stamp = stamp;
  if (location.protocol === "http:") probe.first = probe.until(async () => (await probe.step()) === 0).then((at) => at - performance.timeOrigin);
};
