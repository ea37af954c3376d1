// Text in the page's language. Django's catalog script defines `django`; an English page doesn't load it.
const filled = (text, values) => text.replace(/%\((\w+)\)s/g, (_, name) => values[name]);

export function gettext(text, values = {}) {
  return filled(globalThis.django?.gettext(text) ?? text, values);
}

// `%(count)s` stands for the count, unless the values give it another form.
export function ngettext(one, many, count, values = {}) {
  return filled(globalThis.django?.ngettext(one, many, count) ?? (count === 1 ? one : many), { count, ...values });
}

// What a device said in English, if the catalog knows it.
export const translated = (text) => (text && globalThis.django?.gettext(text)) || text;

export const language = document.documentElement.lang || "en";
// For Intl. English also serves browsers of a language that the portal lacks, and they keep their own way with dates.
const browsers = new Intl.DateTimeFormat().resolvedOptions().locale;
export const locale = language === "en" && !browsers.startsWith("zh") ? browsers : language;
