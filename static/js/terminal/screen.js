// Reading text off the terminal's screen.

// For the device to tell a secret by. With the text itself, they fit one message even if every character is escaped.
const AROUND_CHARS = 12_000;
export const MAX_TEXT_CHARS = 50_000;

const isWrapped = (term, y) => term.buffer.active.getLine(y)?.isWrapped;
const filled = (term, x, y) => y >= 0 && Boolean(term.buffer.active.getLine(y)?.getCell(x)?.getChars().trim());

// An editor or tmux breaks a long line by itself, so a row that is full to the edge may go on in the next.
function continues(term, y) {
  return isWrapped(term, y) || (filled(term, term.cols - 1, y - 1) && filled(term, 0, y));
}

const guessedBreak = (term, y) => (continues(term, y) ? "" : "\n");

// A wrong guess could disguise a secret, so the device is told of the doubt: FULL_ROW in edge_agent/terminal/hiding.py.
function markedBreak(term, y) {
  // vim and less let the terminal wrap into their margin.
  if (isWrapped(term, y)) return term.buffer.active.type === "normal" && filled(term, 0, y) ? "" : "\r";
  return filled(term, term.cols - 1, y - 1) ? "\r" : "\n";
}

function between(term, from, to, breakBefore = guessedBreak) {
  let text = "";
  for (let y = from.y; y <= to.y; y++) {
    if (y > from.y) text += breakBefore(term, y);
    text += term.buffer.active.getLine(y)?.translateToString(true, y === from.y ? from.x : 0, y === to.y ? to.x : undefined) ?? "";
  }
  return text;
}

function onScreen(term) {
  const top = term.buffer.active.viewportY;
  return { start: { x: 0, y: top }, end: { x: term.cols, y: top + term.rows - 1 } };
}

export function screenText(term) {
  const { start, end } = onScreen(term);
  return between(term, start, end).trimEnd();
}

/** The selection, or else what is on the screen, with what comes before and after it. */
export function stretch(term) {
  const { start, end } = term.getSelectionPosition() ?? onScreen(term);
  const head = between(term, { x: 0, y: 0 }, start, markedBreak);
  const text = between(term, start, end, markedBreak);
  const tail = between(term, end, { x: term.cols, y: term.buffer.active.length - 1 }, markedBreak);
  const cut = Math.max(0, text.length - MAX_TEXT_CHARS);
  // A cut may fall inside a character.
  return {
    before: (head + text.slice(0, cut)).slice(-AROUND_CHARS).toWellFormed(),
    text: text.slice(cut).toWellFormed(),
    after: tail.slice(0, AROUND_CHARS).toWellFormed(),
  };
}

/** The line that holds this row, however it is wrapped: its text before column `x`, and from there on. */
export function lineAt(term, x, y) {
  const buffer = term.buffer.active;
  let [first, last] = [y, y];
  while (first > 0 && continues(term, first)) first--;
  while (continues(term, last + 1)) last++;
  return { left: between(term, { x: 0, y: first }, { x, y }), right: between(term, { x, y }, { x: term.cols, y: Math.min(last, buffer.length - 1) }) };
}
