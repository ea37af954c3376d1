// Keys of any layout, and text from an IME or an on-screen keyboard. They arrive in a text box that is out of sight.

const MAC = /Mac|iPhone|iPad/.test(navigator.platform);
const NO_KEY = ["Dead", "Process", "Unidentified", ""];
const MAX_TEXT_CHARS = 1024;
const PASTE_MS = 100;
// An on-screen keyboard reports a Backspace only if there is something to delete.
const FILLER = "\u200b";
const EDITS = { deleteContentBackward: "Backspace", deleteContentForward: "Delete", insertLineBreak: "Enter" };

/** Pieces of at most `size` code points, none with half a surrogate pair. */
export function pieces(text, size) {
  return text.replace(/\p{Surrogate}/gu, "\ufffd").match(new RegExp(`[^]{1,${size}}`, "gu")) ?? [];
}

/** Presses keys together, given by their codes, as in "ControlLeft AltLeft Delete". */
export function chord(hands, codes) {
  const keys = codes.split(" ").map((code) => ({ type: "key", code, key: code.replace(/(?<=Control|Alt|Shift|Meta)Left$/, "") }));
  for (const key of keys) hands.send({ ...key, down: true });
  for (const key of keys.reverse()) hands.send({ ...key, down: false });
}

function described(event, down) {
  let { key, code } = event;
  // Command does on a Mac what Control does on the device.
  if (MAC && key === "Meta") [key, code] = ["Control", code.replace("Meta", "Control")];
  const byOption = MAC && event.altKey && !event.ctrlKey && !event.metaKey && [...key].length === 1;
  return { type: "key", key, code, down, altgr: byOption || event.getModifierState("AltGraph") };
}

function isPaste({ key, code, ctrlKey, metaKey, shiftKey, altKey }) {
  const isV = /^[a-z]$/i.test(key) ? key.toLowerCase() === "v" : code === "KeyV";
  return !altKey && (((MAC ? metaKey : ctrlKey) && isV) || (shiftKey && key === "Insert"));
}

export function watchKeyboard(box, hands, { onpaste, onleave }) {
  // The keys of a paste wait for the browser to hand over its clipboard, which must reach the device first.
  let waiting = [];

  function flush() {
    for (const message of waiting.splice(0)) hands.send(message);
  }

  function empty() {
    box.value = FILLER;
    box.classList.remove("composing");
  }

  function type(text) {
    for (const piece of pieces(text, MAX_TEXT_CHARS)) hands.send({ type: "text", text: piece });
  }

  box.addEventListener("keydown", (event) => {
    flush();
    if (event.isComposing || event.keyCode === 229 || NO_KEY.includes(event.key)) return;
    if (event.ctrlKey && event.altKey && event.key === "Home") {
      event.preventDefault();
      return onleave();
    }
    waiting = [described(event, true)];
    // A Mac gives no keyup for a key pressed under Command.
    if (MAC && event.metaKey && !["Meta", "Shift", "Alt", "Control"].includes(event.key)) waiting.push(described(event, false));
    if (isPaste(event)) return setTimeout(flush, PASTE_MS);
    event.preventDefault();
    flush();
  });
  box.addEventListener("keyup", (event) => {
    flush();
    event.preventDefault();
    // Also while composing: the key may have gone down before that began.
    if (event.key) hands.send(described(event, false));
  });
  box.addEventListener("paste", (event) => {
    event.preventDefault();
    const text = event.clipboardData.getData("text/plain");
    if (waiting.length) onpaste(text);
    else type(text);
    flush();
  });
  box.addEventListener("compositionstart", () => box.classList.add("composing"));
  box.addEventListener("compositionend", ({ data }) => {
    type(data);
    empty();
  });
  box.addEventListener("input", ({ isComposing, inputType, data }) => {
    if (isComposing) return;
    if (inputType === "insertText" && data) type(data);
    if (EDITS[inputType]) chord(hands, EDITS[inputType]);
    empty();
  });
  box.addEventListener("focus", empty);
  box.addEventListener("blur", () => hands.release());
  hands.addEventListener("released", () => (waiting = []));
}
