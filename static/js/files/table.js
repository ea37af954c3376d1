// A folder's entries: sorted, filtered, and drawn a part at a time.

import { byId, copyOf, part } from "./elements.js";
import { decode, join, shown, size, spelled } from "./names.js";
import { gettext, locale, ngettext, translated } from "../words.js";

const ROWS_AT_A_TIME = 300;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const when = new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "short" }).format;
const ORDERS = {
  name: (a, b) => byName(a.text, b.text),
  size: (a, b) => (a.size ?? -1) - (b.size ?? -1),
  modified: (a, b) => a.modified - b.modified,
};

export class Table {
  #table = byId("entries");
  #body = this.#table.tBodies[0];
  #filter = byId("filter");
  #hidden = byId("show-hidden");
  #order = JSON.parse(localStorage.getItem("files-order")) ?? { key: "name", sign: 1 };
  #rows = ROWS_AT_A_TIME;
  #folder = null;
  #drawn = [];

  /** `act(what, entry)` is called for `download`, `closed`, `rename` and `trash`. */
  constructor(act) {
    this.#hidden.checked = localStorage.getItem("files-hidden") === "true";
    this.#hidden.onchange = () => {
      localStorage.setItem("files-hidden", this.#hidden.checked);
      this.draw();
    };
    byId("show-more").onclick = () => {
      const next = this.#rows;
      this.#rows += ROWS_AT_A_TIME;
      this.draw();
      this.#focus(next);
    };
    this.#table.tHead.onclick = ({ target }) => this.#sortBy(target.closest("th")?.dataset.sort);
    this.#body.onclick = ({ target }) => {
      const what = target.closest("[data-act]")?.dataset.act;
      if (what) act(what, this.#drawn[target.closest("tr").sectionRowIndex]);
    };
    this.#body.onkeydown = (event) => {
      const at = event.target.closest("tr").sectionRowIndex;
      const to = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: this.#drawn.length - 1 }[event.key];
      const what = !this.#folder.read_only && { F2: "rename", Delete: "trash" }[event.key];
      if (event.altKey || (to === undefined && !what)) return;
      event.preventDefault();
      if (what) act(what, this.#drawn[at]);
      else this.#focus(to);
    };
    this.#filter.onkeydown = (event) => {
      if (!["ArrowDown", "Enter"].includes(event.key) || event.isComposing) return;
      event.preventDefault();
      this.#focus(0);
    };
  }

  show(folder) {
    if (folder.path !== this.#folder?.path) {
      this.#rows = ROWS_AT_A_TIME;
      this.#body.replaceChildren();
    }
    for (const entry of folder.entries) entry.text = decode(entry.name);
    this.#folder = folder;
    this.draw();
  }

  /** Moves the keyboard to the entry of this name, or else to the first. */
  focusOn(name) {
    this.#focus(Math.max(0, this.#drawn.findIndex((entry) => entry.name === name)));
  }

  #focus(at) {
    if (this.#body.rows[at]) part(this.#body.rows[at], "name").focus();
  }

  #sortBy(key) {
    if (!key) return;
    this.#order = { key, sign: key === this.#order.key ? -this.#order.sign : key === "name" ? 1 : -1 };
    localStorage.setItem("files-order", JSON.stringify(this.#order));
    this.draw();
  }

  draw() {
    if (!this.#folder) return;
    const { key, sign } = this.#order;
    const wanted = this.#filter.value.toLowerCase();
    const matching = this.#folder.entries.filter(({ text }) => text.toLowerCase().includes(wanted));
    const entries = matching.filter(({ text }) => this.#hidden.checked || !text.startsWith("."));
    entries.sort((a, b) => (b.kind === "folder") - (a.kind === "folder") || sign * ORDERS[key](a, b) || ORDERS.name(a, b));

    const focused = this.#body.contains(document.activeElement) ? document.activeElement.closest("tr").sectionRowIndex : -1;
    const name = this.#drawn[focused]?.name;
    this.#drawn = entries.slice(0, this.#rows);
    this.#body.replaceChildren(...this.#drawn.map((entry) => this.#row(entry)));
    const same = this.#drawn.findIndex((entry) => entry.name === name);
    this.#focus(same >= 0 ? same : Math.min(focused, this.#drawn.length - 1));

    for (const heading of this.#table.tHead.rows[0].cells) {
      heading.ariaSort = heading.dataset.sort !== key ? null : sign > 0 ? "ascending" : "descending";
    }
    const hidden = matching.length - entries.length;
    this.#table.hidden = !entries.length;
    byId("no-entries").hidden = entries.length > 0;
    byId("no-entries").dataset.why = hidden ? "hidden" : wanted ? "filter" : this.#folder.read_only ? "read-only" : "empty";
    byId("show-more").hidden = entries.length <= this.#rows;
    let items = ngettext("%(count)s item", "%(count)s items", entries.length, { count: entries.length.toLocaleString("en") });
    if (entries.length > this.#rows) items = gettext("%(shown)s of %(items)s", { shown: this.#rows.toLocaleString("en"), items });
    if (hidden) items = gettext("%(items)s, and %(count)s hidden", { items, count: hidden.toLocaleString("en") });
    byId("entry-count").textContent = items;
  }

  #row(entry) {
    const row = copyOf("entry-row");
    const opens = entry.kind === "folder" && !entry.closed;
    const name = Object.assign(document.createElement(opens ? "a" : "button"), { className: "name", title: translated(entry.closed ?? "") });
    name.dataset.part = "name";
    if (opens) name.href = `#${join(this.#folder.path, entry.name)}`;
    else name.dataset.act = entry.closed ? "closed" : "download";
    name.append(shown(entry.name));
    part(row, "name").replaceWith(name);
    part(row, "icon").replaceWith(copyOf(`icon-${entry.closed ? "closed" : entry.kind}`));
    if (!entry.link) part(row, "link").remove();
    part(row, "size").textContent = entry.size === undefined ? "" : size(entry.size);
    const moment = new Date(entry.modified * 1000);
    part(row, "modified").textContent = Number.isNaN(moment.getTime()) ? "" : when(moment);
    for (const button of row.querySelectorAll(".plain")) {
      const offered = button.dataset.act === "download" ? entry.kind === "file" && !entry.closed : !this.#folder.read_only;
      if (offered) button.ariaLabel = `${button.title}: ${spelled(entry.name)}`;
      else button.remove();
    }
    return row;
  }
}
