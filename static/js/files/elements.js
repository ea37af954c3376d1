// Finding and filling the pieces of connections/files.html.

export const byId = (id) => document.getElementById(id);
export const part = (element, name) => element.querySelector(`[data-part="${name}"]`);
export const copyOf = (id) => byId(id).content.firstElementChild.cloneNode(true);

export function toast(...content) {
  const element = Object.assign(document.createElement("div"), { className: "flash flash-bad", role: "alert" });
  element.append(...content);
  byId("flashes").append(element);
  setTimeout(() => element.remove(), 10_000);
}
