// What was dropped or chosen, as items: each has a `name`, and `steps` in which a folder comes before its contents.
// A step has the `parts` of its path, and its `file` unless it is a folder.

import { gettext } from "../words.js";

const MAX_STEPS = 50_000;
const promised = (object, method) => new Promise((resolve, reject) => object[method](resolve, reject));

function limit(count) {
  if (count > MAX_STEPS) throw new Error(gettext("One upload is limited to %(count)s files and folders.", { count: MAX_STEPS.toLocaleString("en") }));
}

export function chosen(files) {
  const items = new Map();
  const folders = new Set();
  for (const file of files) {
    const parts = file.webkitRelativePath ? file.webkitRelativePath.split("/") : [file.name];
    if (!items.has(parts[0])) items.set(parts[0], { name: parts[0], steps: [] });
    const { steps } = items.get(parts[0]);
    for (let depth = 1; depth < parts.length; depth++) {
      const above = parts.slice(0, depth);
      if (!folders.has(above.join("/"))) steps.push({ parts: above });
      folders.add(above.join("/"));
    }
    steps.push({ parts, file });
  }
  limit(files.length + folders.size);
  return [...items.values()];
}

export async function dropped(transfer) {
  // The drop can be read only until its handler first waits.
  const tops = [...transfer.items].filter(({ kind }) => kind === "file").map((item) => [item.webkitGetAsEntry(), item.getAsFile()]);
  const items = [];
  let count = 0;
  async function walk(entry, parts, steps) {
    limit(++count);
    if (entry.isFile) return steps.push({ parts, file: await promised(entry, "file") });
    steps.push({ parts });
    const reader = entry.createReader();
    for (let some; (some = await promised(reader, "readEntries")).length; ) {
      for (const inner of some) await walk(inner, [...parts, inner.name], steps);
    }
  }
  for (const [entry, file] of tops) {
    const item = { name: file?.name ?? entry.name, steps: [] };
    if (entry?.isDirectory) await walk(entry, [item.name], item.steps);
    else item.steps.push({ parts: [item.name], file });
    items.push(item);
  }
  return items;
}
