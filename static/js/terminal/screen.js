// Reading text off the terminal's screen.

// For the device to tell a secret by. With the text itself, they fit one message even if every character is escaped.
const AROUND_CHARS = 12_000;
export const MAX_TEXT_CHARS = 50_000;

// An editor or tmux breaks a long line by itself, so a row that is full to the edge may go on in the next.
function continues(term, y) {
  const buffer = term.buffer.active;
  const filled = (row, x) => Boolean(buffer.getLine(row)?.getCell(x)?.getChars().trim());
  return buffer.getLine(y)?.isWrapped || (y > 0 && filled(y - 1, term.cols - 1) && filled(y, 0));
}

function between(term, from, to) {
  let text = "";
  for (let y = from.y; y <= to.y; y++) {
    if (y > from.y && !continues(term, y)) text += "\n";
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
  const head = between(term, { x: 0, y: 0 }, start);
  const text = between(term, start, end);
  const tail = between(term, end, { x: term.cols, y: term.buffer.active.length - 1 });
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
