// A faint ending for the line that is being typed: from earlier lines, or else from the model.
//
// Lines are read off the screen and never from the keys, so what was not echoed is not known here at all.

import { postExcerpt } from "./post.js";
import { lineAt } from "./screen.js";
import { gettext } from "../words.js";

const ACCEPT = new Set(["\x1b[C", "\x1bOC"]);
const PROMPT = /[$#%>❯»] $/;
const UNPRINTABLE = /[\p{C}\p{Zl}\p{Zp}]/u;
const MAX_LINE_CHARS = 500;
const MAX_LINES = 500;
const MIN_FOR_HISTORY = 2;
const MIN_FOR_MODEL = 3;
const PAUSE_MS = 500;
const BETWEEN_CALLS_MS = 2000;
const AFTER_FAILURE_MS = 15_000;

export class Completion {
  #term;
  #session;
  #ghost = document.getElementById("ghost");
  #history = [];
  // What stood before the cursor at the line's first key. Undefined until that key; null if it was no prompt.
  #prompt;
  // The same for a line whose Enter has not been echoed yet.
  #entered;
  #offer = "";
  #guess = null;
  #askedAbout = null;
  #timer;
  #notBefore = 0;

  /** `mayAsk()` says whether the model's completions are on. `onproblem(text)` hears why one failed. */
  constructor(term, session, { mayAsk, onproblem }) {
    this.#term = term;
    this.#session = session;
    Object.assign(this, { mayAsk, onproblem });
    term.element.querySelector(".xterm-screen").append(this.#ghost);
    term.onWriteParsed(() => this.refresh());
    term.onScroll(() => this.#offer && this.refresh());
    term.onResize(() => this.#hide());
    term.onLineFeed(() => this.#lineEnded());
    term.buffer.onBufferChange(() => (this.#prompt = this.#entered = undefined));
    session.addEventListener("start", ({ detail }) => (this.#history = detail.history));
    session.addEventListener("end", () => {
      this.#prompt = this.#entered = undefined;
      this.#hide();
    });
  }

  /** Sees each key or paste before it is sent, and returns what to send. */
  typed(text) {
    if (this.#offer && ACCEPT.has(text)) text = this.#offer;
    this.#hide();
    if (this.#prompt === undefined) this.#prompt = this.#entered === undefined ? this.#promptNow() : null;
    if (text === "\r" || text === "\x03" || text === "\x04" || text.endsWith("\r")) {
      if (text !== "\x04") this.#entered = text === "\r" && this.#line() ? this.#prompt : null;
      this.#prompt = undefined;
    }
    return text;
  }

  refresh() {
    this.#hide();
    const line = this.#line({ atEnd: true });
    const { baseY, viewportY } = this.#term.buffer.active;
    if (!line || line.length < MIN_FOR_HISTORY || baseY !== viewportY) return;
    const fits = (whole) => whole.length > line.length && whole.startsWith(line) && !UNPRINTABLE.test(whole);
    const earlier = this.#history.findLast(fits);
    if (earlier) return this.#show(earlier.slice(line.length));
    if (!this.mayAsk() || line.length < MIN_FOR_MODEL) return;
    if (this.#guess && fits(this.#guess.line)) return this.#show(this.#guess.line.slice(line.length), this.#guess);
    if (line === this.#askedAbout) return;
    this.#timer = setTimeout(() => this.#ask(line), Math.max(PAUSE_MS, this.#notBefore - performance.now()));
  }

  #atCursor(up = 0) {
    const { cursorX, cursorY, baseY, type } = this.#term.buffer.active;
    return type === "normal" && !this.#session.replaying ? lineAt(this.#term, cursorX, baseY + cursorY - up) : null;
  }

  #promptNow() {
    const left = this.#atCursor()?.left;
    // Line editors ask for bracketed paste. An older one is known by the look of its prompt.
    return left && (this.#term.modes.bracketedPasteMode || PROMPT.test(left)) ? left : null;
  }

  #line({ atEnd = false } = {}) {
    const here = this.#prompt && this.#atCursor();
    if (!here || !here.left.startsWith(this.#prompt) || (atEnd && here.right.trim())) return "";
    const line = (atEnd ? here.left : (here.left + here.right).trimEnd()).slice(this.#prompt.length);
    return line.length > MAX_LINE_CHARS || line.startsWith(" ") ? "" : line;
  }

  #lineEnded() {
    const prompt = this.#entered;
    this.#entered = undefined;
    if (prompt === undefined) this.#prompt ??= undefined; // A program that one key ends, as top, is followed by a prompt.
    const above = prompt && this.#atCursor(1);
    const whole = above ? (above.left + above.right).trimEnd() : "";
    if (!above || !whole.startsWith(prompt)) return;
    const line = whole.slice(prompt.length);
    if (!line || line.startsWith(" ") || line.length > MAX_LINE_CHARS) return;
    this.#history = [...this.#history.filter((each) => each !== line), line].slice(-MAX_LINES);
    this.#session.remember(line);
  }

  async #ask(line) {
    if (!this.mayAsk()) return;
    this.#askedAbout = line;
    const signed = await this.#session.redact({ use: "completion", before: this.#prompt, text: line }).catch(() => null);
    if (!signed) return;
    this.#notBefore = performance.now() + BETWEEN_CALLS_MS;
    try {
      const reply = await (await postExcerpt(this.#session, "completion", signed)).json();
      this.#guess = { line: line + reply.text, model: reply.model };
      this.refresh();
    } catch (error) {
      this.#notBefore = performance.now() + AFTER_FAILURE_MS;
      this.onproblem(gettext("No AI completion: %(problem)s", { problem: error.message }));
    }
  }

  #show(text, guess) {
    const { cols, rows, buffer, options } = this.#term;
    const { cursorX, cursorY } = buffer.active;
    const ghost = this.#ghost;
    ghost.querySelector("[data-text]").textContent = text;
    ghost.querySelector(".pill").hidden = !guess;
    ghost.querySelector(".pill").title = guess ? gettext("AI-generated by %(model)s", { model: guess.model }) : "";
    const height = ghost.parentElement.clientHeight / rows;
    Object.assign(ghost.style, { fontSize: `${options.fontSize}px`, lineHeight: `${height}px`, textIndent: `${(100 * cursorX) / cols}%` });
    ghost.hidden = false;
    // It wraps as the line will. With no rows left below, it moves up: nothing is accepted unseen.
    const spare = (rows - cursorY) * height - ghost.offsetHeight;
    ghost.classList.toggle("raised", spare < -1);
    ghost.style.top = `${spare < -1 ? Math.max(0, cursorY * height - ghost.offsetHeight) : cursorY * height}px`;
    this.#offer = text;
  }

  #hide() {
    clearTimeout(this.#timer);
    if (this.#offer) this.#ghost.hidden = true;
    this.#offer = "";
  }
}
