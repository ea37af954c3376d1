"""Filters that put values in words. Every template has them."""

import shlex
from datetime import UTC, datetime

from django import template
from django.conf import settings
from django.utils.html import format_html
from django.utils.safestring import SafeString
from django.utils.translation import get_language, gettext_lazy, ngettext
from django.utils.translation import gettext as _

from apps.core.language import translated
from apps.core.text import visible
from apps.portal import markup
from apps.portal.language import catalog_url

register = template.Library()
register.filter("exact", markup.exact)
register.filter("markdown", markup.markdown)
register.filter("visible", visible)
register.filter("argv", shlex.join)
register.filter("translated", translated)

_MODES = {
    "suggest": gettext_lazy("Suggest only"),
    "confirm": gettext_lazy("Confirm each command"),
    "standing": gettext_lazy("Standing grants allowed"),
}
_CLASSES = {
    "read": gettext_lazy("Only reads"),
    "open": gettext_lazy("Reaches out"),
    "write": gettext_lazy("Makes changes"),
    "destructive": gettext_lazy("Destructive"),
}


@register.simple_tag
def script_catalog() -> str:
    """Deferred, so that it runs before the modules that follow it. Scripts hold their English themselves."""
    language = get_language()
    if language == settings.LANGUAGE_CODE:
        return ""
    return format_html('<script defer src="{}"></script>', catalog_url(language))


@register.filter
def output(text: str) -> SafeString:
    return markup.exact(text.replace("\r\n", "\n").replace("\r", "\n"))


@register.filter
def size(count: float) -> str:
    for unit in ("B", "KiB", "MiB", "GiB", "TiB", "PiB"):
        if abs(count) < 1024 or unit == "PiB":
            break
        count /= 1024
    return f"{count:.{0 if unit == 'B' or count >= 100 else 1}f} {unit}"


@register.filter
def duration(seconds: int) -> str:
    """In its two largest units."""
    left = abs(seconds)
    parts: list[str] = []
    days = ngettext("%(count)s day", "%(count)s days", int(left // 86_400))
    for unit, length in ((days, 86_400), (_("%(count)s h"), 3600), (_("%(count)s min"), 60), (_("%(count)s s"), 1)):
        count, left = divmod(left, length)
        if count or parts:
            parts.append(unit % {"count": count} if count else "")
    return " ".join(parts[:2]).strip() or _("%(count)s s") % {"count": 0}


@register.filter
def milliseconds(count: int) -> str:
    if count < 1000:
        return _("%(count)s ms") % {"count": count}
    return _("%(count)s s") % {"count": f"{count / 1000:.1f}"} if count < 60_000 else duration(count // 1000)


@register.filter
def when(moment: datetime | None, style: str = "relative") -> str:
    """times.js rewrites it in the viewer's zone, as `relative`, `full`, `clock` or `countdown`."""
    if not moment:
        return ""
    stamp, text = moment.isoformat(timespec="milliseconds"), f"{moment:%Y-%m-%d %H:%M:%S} UTC"
    return format_html('<time datetime="{}" data-style="{}">{}</time>', stamp, style, text)


@register.filter
def device_time(text: str) -> str:
    """A time that a device gave as text, which may be anything."""
    try:
        return when(datetime.fromisoformat(text).astimezone(UTC), "clock")
    except (ValueError, OverflowError):
        return markup.exact(text)


@register.filter
def words(name: object) -> str:
    text = str(name).replace("_", " ")
    return text[:1].upper() + text[1:]


@register.filter
def mode_words(mode: str) -> str:
    return str(_MODES.get(mode) or words(mode))


@register.filter
def class_words(op_class: str) -> str:
    return str(_CLASSES.get(op_class) or words(op_class))


@register.filter
def percent_of(part: float, whole: float) -> float:
    return round(100 * part / whole, 1) if whole else 0


@register.filter
def template_line(argv: list[str]) -> str:
    """As it would be typed: the braces of a parameter are no reason for quotes."""
    bare = [element.replace("{", "").replace("}", "") for element in argv]
    return " ".join(
        element if shlex.quote(plain) == plain else shlex.quote(element)
        for element, plain in zip(argv, bare, strict=True)
    )
