"""The catalogs hold all that the source says, and the source marks all that pages say."""

import re
from html.parser import HTMLParser

import pytest

from scripts import catalogs
from scripts.extraction import ROOT, Text, extract, in_script, in_template
from scripts.messages import text_of, translations, untranslated

SLOT = re.compile(r"%\(\w+\)[sd]|%%|\{\w*\}")
MARKUP = re.compile(r"</?\w[^>]*>")
# The same in every language.
NAMES = re.compile(
    r"LCXL Manager|https?://\S*|\S+@\S+"
    r"|\b(AI|Alt|Anthropic|CPU|Ctrl|CSV|Esc|JSON Lines|PID|SHA-256|Shift|Tab|UTC|Wayland)\b"
)
NOT_TEXT = re.compile(
    r"\{#.*?#\}|\{% (comment|blocktranslate)\b.*?\{% end\1 %\}|\{% block body_class %\}.*?\{% endblock %\}", re.DOTALL
)
TAG = re.compile(r"\{%.*?%\}|\{\{.*?\}\}", re.DOTALL)
# A literal that is handed to a filter or to another template, and that reads like text.
ARGUMENT = re.compile(r"""(?:default:|yesno:|gauge \S+ |\w=)"([A-Z][a-z][^"]*|[a-z,]+ [^"]*)\"""")
# These are included inside a tag, and hold attributes or class names.
INSIDE_A_TAG = ("filtering.html", "_tone.html")


class Unmarked(HTMLParser):
    def __init__(self, source):
        super().__init__()
        source = NOT_TEXT.sub(" ", source)
        self.found, self.literal = [], None
        for text in ARGUMENT.findall(" ".join(TAG.findall(source))):
            self.note(text)
        self.feed(TAG.sub(" ", source))
        self.close()

    def note(self, text):
        if re.search("[A-Za-z]{2}", NAMES.sub("", text)):
            self.found.append(" ".join(text.split()))

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        for name in ("aria-label", "title", "alt", "label", "hx-confirm", "data-yes"):
            self.note(attributes.get(name) or "")
        if re.match("[A-Z][a-z]", attributes.get("placeholder") or ""):  # Any other is an example of a value.
            self.note(attributes["placeholder"])
        if tag != "input" and (tag in ("code", "kbd", "pre") or attributes.get("translate") == "no"):
            self.literal = self.literal or tag

    def handle_endtag(self, tag):
        if tag == self.literal:
            self.literal = None

    def handle_data(self, data):
        if not self.literal:
            self.note(data)


@pytest.fixture(scope="module")
def source_texts():
    return extract()


@pytest.mark.parametrize("source", catalogs.sources(), ids=lambda path: f"{path.parts[-3]}-{path.stem}")
def test_every_text_has_a_translation_with_its_values_and_markup(source, source_texts):
    catalog = catalogs.read(source)
    messages = [message for message in catalog if message.id]
    assert set(map(text_of, messages)) == set(source_texts[source.stem]), "Run `make messages`."
    assert [message.id for message in untranslated(catalog)] == []
    for message in messages:
        english = text_of(message).plural or text_of(message).english
        for translation in translations(message):
            assert set(SLOT.findall(translation)) == set(SLOT.findall(english)), english
            assert sorted(MARKUP.findall(translation)) == sorted(MARKUP.findall(english)), english
            # Django doesn't escape a template's own text, so a new quote would end an attribute.
            assert all(translation.count(char) <= english.count(char) for char in '"<%'), english


def test_no_template_holds_unmarked_words():
    paths = [path for path in (ROOT / "templates").rglob("*.html") if not path.name.endswith(INSIDE_A_TAG)]
    found = {path.relative_to(ROOT).as_posix(): Unmarked(path.read_text(encoding="utf-8")).found for path in paths}
    assert {name: words for name, words in found.items() if words} == {}


def test_unmarked_words_are_noticed_wherever_a_page_shows_them():
    source = """<p title="One">{% translate "Marked" %} two <code>df -h</code></p>{{ name|default:"Three" }}
        {% include "a.html" with label="Four" all=_("Marked") %}<input placeholder="Five">"""
    assert set(Unmarked(source).found) == {"One", "two", "Three", "Four", "Five"}


def test_every_kind_of_mark_is_extracted():
    template = """{% translate "It's 5%" %}{% translate "Run" context "verb" %}{{ a|default:_("None") }}
        {% blocktranslate trimmed count count=n %}One
        {{ x }}{% plural %}{{ count }} "more"{% endblocktranslate %}"""
    assert list(in_template(template)) == [
        Text("It's 5%%"),
        Text("Run", context="verb"),
        Text("None"),
        Text("One %(x)s", '%(count)s "more"'),
    ]
    script = """say(`${gettext("In %(a)s", { a })}!`, ngettext("One", "Many", n), gettext(variable));"""
    assert list(in_script(script)) == [Text("In %(a)s"), Text("One", "Many")]
