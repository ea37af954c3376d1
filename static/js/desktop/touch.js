// Touch: a tap clicks, a drag drags, a long press is a right click, two fingers scroll, and three move the view.

import { wheel } from "./mouse.js";

const LONG_PRESS_MS = 550;
const DOUBLE_TAP_MS = 400;
const SLOP_PX = 10;
const SCROLL_GAIN = 3;

const distance = (one, other) => Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);

export function watchTouch(screen, hands) {
  const { element, stage } = screen;
  const fingers = new Map();
  // "tap" until it turns out to be "drag" or "scroll", or is "done".
  let gesture = "done";
  let start = null;
  let lastTap = null;
  let timer = null;

  const press = (button, down) => hands.send({ type: "button", button, down });

  function moveTo(event) {
    const at = screen.pixel(event);
    screen.point(at);
    hands.send({ type: "move", ...at });
  }

  function click(button, event) {
    moveTo(event);
    press(button, true);
    press(button, false);
  }

  function become(next) {
    clearTimeout(timer);
    if (gesture === "drag") press(0, false);
    gesture = next;
  }

  function down(event) {
    fingers.set(event.pointerId, event);
    if (fingers.size > 1) {
      if (gesture === "tap") moveTo(start);
      return become("scroll");
    }
    start = event;
    become("tap");
    timer = setTimeout(() => {
      become("done");
      click(2, start);
    }, LONG_PRESS_MS);
  }

  function move(event) {
    const before = fingers.get(event.pointerId);
    if (!before) return;
    fingers.set(event.pointerId, event);
    if (gesture === "tap" && distance(event, start) > SLOP_PX) {
      become("drag");
      moveTo(start);
      press(0, true);
    }
    if (gesture === "drag") moveTo(event);
    if (gesture !== "scroll") return;
    const [dx, dy] = ["clientX", "clientY"].map((axis) => (before[axis] - event[axis]) / fingers.size);
    if (fingers.size === 2) hands.send(wheel(dx * SCROLL_GAIN, dy * SCROLL_GAIN));
    if (fingers.size > 2) stage.scrollBy(dx, dy);
  }

  function up(event) {
    if (!fingers.delete(event.pointerId)) return;
    if (gesture === "tap" && event.type === "pointerup") {
      // A finger never lands twice on one pixel, and the device would not see a double click.
      const again = lastTap && start.timeStamp - lastTap.timeStamp < DOUBLE_TAP_MS && distance(start, lastTap) < 2 * SLOP_PX;
      click(0, (lastTap = again ? lastTap : start));
    }
    become("done");
  }

  hands.addEventListener("released", () => become("done"));
  for (const [type, handle] of Object.entries({ pointerdown: down, pointermove: move, pointerup: up, pointercancel: up })) {
    element.addEventListener(type, (event) => event.pointerType === "touch" && (hands.active || handle === up) && handle(event));
  }
}
