// Mouse, pen and wheel.

// Each button's bit in `buttons`, in the order of `button`.
const BITS = [1, 4, 2, 8, 16];
const NOTCH = 120;
const MAX_WHEEL = 50 * NOTCH;
// For WheelEvent's pixels, lines and pages.
const UNITS = [1, NOTCH / 3, 10 * NOTCH];

export function wheel(dx, dy) {
  const bounded = (delta) => Math.round(Math.max(-MAX_WHEEL, Math.min(MAX_WHEEL, delta)));
  return { type: "wheel", dx: bounded(dx), dy: bounded(dy) };
}

export function watchMouse(screen, hands) {
  const { element } = screen;
  let held = 0;
  let last = null;
  hands.addEventListener("released", () => (held = 0));

  // A second button gives no pointerdown, only a move with other `buttons`.
  function follow(event) {
    if (event.pointerType === "touch") return;
    last = event;
    if (!hands.active) return;
    if (event.type === "pointerdown") {
      element.setPointerCapture(event.pointerId);
      hands.focus();
    }
    screen.point(null);
    hands.send({ type: "move", ...screen.pixel(event) });
    BITS.forEach((bit, button) => {
      const down = Boolean(event.buttons & bit);
      // A drag that began elsewhere is no press.
      if (down === Boolean(held & bit) || (down && event.button !== button)) return;
      held ^= bit;
      hands.send({ type: "button", button, down });
    });
  }

  for (const type of ["pointerdown", "pointermove", "pointerup", "pointercancel"]) element.addEventListener(type, follow);
  // These would move the focus, open the browser's menu, and go back a page.
  for (const type of ["mousedown", "mouseup", "contextmenu", "auxclick"]) {
    element.addEventListener(type, (event) => hands.active && event.preventDefault());
  }
  const scroll = (event) => {
    if (!hands.active) return;
    event.preventDefault();
    const unit = UNITS[event.deltaMode];
    hands.send({ type: "move", ...screen.pixel(last ?? event) }); // A wheel event's own place is rounded.
    hands.send(wheel(event.deltaX * unit, event.deltaY * unit));
  };
  element.addEventListener("wheel", scroll, { passive: false });
}
