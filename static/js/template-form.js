// Gives each {name} in the command line a row of options.
const form = document.getElementById("template-form");
const list = document.getElementById("parameters");
const saved = new Map(Object.entries(JSON.parse(document.getElementById("options")?.textContent ?? "{}")));
const rows = new Map(); // Also those whose name has been typed over, in case it comes back.

function showOptions(row) {
  const type = row.querySelector("select").value;
  for (const field of row.querySelectorAll("[data-types]")) {
    field.hidden = field.querySelector("input").disabled = !field.dataset.types.split(" ").includes(type);
  }
}

function newRow(name) {
  const row = document.getElementById("parameter").content.firstElementChild.cloneNode(true);
  row.name = `params.${name}`;
  row.querySelector("legend code").textContent = `{${name}}`;
  for (const control of row.elements) {
    control.value = saved.get(name)?.[control.name] ?? control.value;
    control.id = control.name = `${row.name}.${control.name}`;
    control.previousElementSibling.htmlFor = control.id;
  }
  row.addEventListener("input", () => showOptions(row));
  showOptions(row);
  return row;
}

function update() {
  const found = form.elements.argv.value.matchAll(/\{\{\w+\}\}|([$%]?)\{([A-Za-z_]\w*)\}/g);
  // ${HOME} is another program's own, unless the template has such a parameter.
  const ours = [...found].filter(([, sign, name]) => name && (!sign || saved.has(name)));
  const names = [...new Set(ours.map((match) => match[2]))];
  for (const name of names) rows.set(name, rows.get(name) ?? newRow(name));
  list.replaceChildren(...names.map((name) => rows.get(name)));
}

if (!form.elements.argv.matches("[data-frozen]")) {
  form.elements.argv.addEventListener("input", update);
  update();
}
