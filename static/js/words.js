// Text in the page's language. Django's catalog script defines `django`; an English page doesn't load it.
const filled = (text, values) => text.replace(/%\((\w+)\)s/g, (_, name) => values[name]);

export function gettext(text, values = {}) {
  return filled(globalThis.django?.gettext(text) ?? text, values);
}

// `%(count)s` stands for the count, unless the values give it another form.
export function ngettext(one, many, count, values = {}) {
  return filled(globalThis.django?.ngettext(one, many, count) ?? (count === 1 ? one : many), { count, ...values });
}

export const language = document.documentElement.lang || "en";
// For Intl: the browser's own regional form of that language, if it asks for one.
export const locale = navigator.languages.find((tag) => tag.split("-")[0] === language.split("-")[0]) ?? language;
