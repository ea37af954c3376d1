// <time> elements in the viewer's zone. They count on the Manager's clock, which decides when a proposal expires.
import { gettext, language, locale } from "./words.js";

const offset = Date.parse(document.body.dataset.now) - Date.now();
export const managerTime = () => Date.now() + offset;
const relative = new Intl.RelativeTimeFormat(language, { style: "short" });
const format = (options) => new Intl.DateTimeFormat(locale, options).format;
const full = format({ dateStyle: "medium", timeStyle: "medium" });
const zoned = format({ dateStyle: "full", timeStyle: "long" });
const day = format({ dateStyle: "medium" });
const clock = format({ timeStyle: "short" });
const dayAndClock = format({ dateStyle: "medium", timeStyle: "short" });

const styles = {
  full,
  clock: (moment) => (day(moment) === day(Date.now()) ? clock(moment) : dayAndClock(moment)),
  countdown(_, seconds) {
    const left = Math.max(0, Math.floor(seconds));
    if (left >= 2 * 86400) return gettext("%(count)s days", { count: Math.floor(left / 86400) });
    if (left >= 3600) return gettext("%(hours)s h %(minutes)s min", { hours: Math.floor(left / 3600), minutes: Math.floor((left % 3600) / 60) });
    return `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}`;
  },
  relative(moment, seconds) {
    const distance = Math.abs(seconds);
    if (distance < 45) return seconds > 5 ? gettext("in under a minute") : gettext("just now");
    if (distance < 3570) return relative.format(Math.round(seconds / 60), "minute");
    if (distance < 84600) return relative.format(Math.round(seconds / 3600), "hour");
    return distance < 30 * 86400 ? relative.format(Math.round(seconds / 86400), "day") : day(moment);
  },
};

export function localize(root) {
  for (const element of root.querySelectorAll("time[data-style]")) {
    const moment = Date.parse(element.dateTime);
    const text = styles[element.dataset.style](moment, (moment - managerTime()) / 1000);
    if (element.textContent !== text) element.textContent = text;
    element.title ||= zoned(moment);
  }
}

localize(document);
setInterval(() => document.hidden || localize(document), 1000);
