// Copy and paste, the way out by keyboard, and what a phone lacks: some keys, and a wheel.

import { screenText } from "./screen.js";
import { gettext } from "../words.js";

const MAX_PASTE_CHARS = 8 << 20;
// Escape could end a bracketed paste early, and have the rest run as if it were typed.
const CONTROLS = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]/g;
const PLAIN_KEYS = { escape: "\x1b", tab: "\t" };
const ARROWS = { up: "A", down: "B", right: "C", left: "D" };

function copy(text) {
  // The clipboard API is missing on plain HTTP.
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
    event.stopPropagation();
  };
  document.addEventListener("copy", fill, true);
  const copied = document.execCommand("copy");
  document.removeEventListener("copy", fill, true);
  return copied;
}

function scrollByTouch(term) {
  let last;
  term.element.addEventListener("touchstart", ({ touches }) => (last = touches[0].clientY), { passive: true });
  const move = (event) => {
    if (event.touches.length > 1) return;
    const height = term.element.clientHeight / term.rows;
    const lines = Math.trunc((last - event.touches[0].clientY) / height);
    last -= lines * height;
    term.scrollLines(lines);
    event.preventDefault();
  };
  term.element.addEventListener("touchmove", move, { passive: false });
}

/** Returns a filter for typed text, which applies the key bar's Ctrl. */
export function setUpControls(term, session, say) {
  const control = document.querySelector("[data-key=control]");

  function paste(text) {
    if (text.length > MAX_PASTE_CHARS) return say(gettext("Nothing was pasted: the limit is 8 million characters. Use Files for more."));
    const plain = text.replace(CONTROLS, "");
    if (plain !== text) say(gettext("Control characters were left out of the paste."));
    if (plain) session.paste(plain);
  }

  function copyShown() {
    const done = term.hasSelection() ? gettext("The selection was copied.") : gettext("The screen was copied.");
    say(copy(term.getSelection() || screenText(term)) ? done : gettext("The browser did not allow copying."));
  }

  const onPaste = (event) => {
    event.preventDefault();
    event.stopPropagation();
    paste(event.clipboardData.getData("text/plain"));
  };
  term.element.addEventListener("paste", onPaste, true);

  term.attachCustomKeyEventHandler((event) => {
    const letter = event.ctrlKey && event.shiftKey && !event.altKey ? String.fromCharCode(event.keyCode) : "";
    if (letter === "V") return false; // The browser pastes.
    if (letter !== "C" && letter !== "X") return true;
    event.preventDefault();
    if (event.type === "keydown" && letter === "C") copyShown();
    if (event.type === "keydown" && letter === "X") document.getElementById("explain")?.focus();
    return false;
  });

  document.getElementById("copy").addEventListener("click", copyShown);
  document.getElementById("paste").addEventListener("click", async () => {
    const text = await navigator.clipboard?.readText().catch(() => undefined);
    if (text === undefined) say(gettext("The browser did not allow that. Press Ctrl+Shift+V, or use the keyboard's own paste."));
    else paste(text);
    term.focus();
  });

  const bar = document.getElementById("key-bar");
  bar.addEventListener("mousedown", (event) => event.preventDefault()); // The phone's keyboard stays open.
  bar.addEventListener("click", ({ target }) => {
    const key = target.closest("button")?.dataset.key;
    if (key === "control") control.ariaPressed = control.ariaPressed !== "true";
    else if (key in ARROWS) session.type((term.modes.applicationCursorKeysMode ? "\x1bO" : "\x1b[") + ARROWS[key]);
    else if (key) session.type(PLAIN_KEYS[key] ?? key);
    term.focus();
  });
  scrollByTouch(term);

  return (text) => {
    if (control.ariaPressed !== "true") return text;
    control.ariaPressed = false;
    if (/^[ @-_a-z]$/.test(text)) return String.fromCharCode(text.charCodeAt(0) & 0x1f);
    return text.replace(/^\x1b[[O]([A-D])$/, "\x1b[1;5$1");
  };
}
