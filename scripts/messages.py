"""`make messages`: brings the catalogs in line with the source, compiles them, and says what is left to translate."""

from collections.abc import Iterator

from babel.messages.catalog import Catalog, Message
from babel.messages.pofile import write_po

from scripts import catalogs
from scripts.extraction import Text, extract


def text_of(message: Message) -> Text:
    english, plural = (message.id, "") if isinstance(message.id, str) else message.id
    return Text(english, plural, message.context or "")


def translations(message: Message) -> list[str]:
    return [message.string or ""] if not message.pluralizable else list(message.string or [""])


def untranslated(catalog: Catalog) -> Iterator[Message]:
    return (message for message in catalog if message.id and (message.fuzzy or not all(translations(message))))


def update(catalog: Catalog, texts: dict[Text, list[str]]) -> None:
    """Text that is gone takes its translation with it. Nothing is guessed from similar text."""
    old = {(message.context or "", text_of(message).english): message for message in catalog if message.id}
    for message in old.values():
        catalog.delete(message.id, message.context)
    for text, files in texts.items():
        before = old.get((text.context, text.english))
        known = translations(before) if before else [""] * catalog.num_plurals
        catalog.add(
            (text.english, text.plural) if text.plural else text.english,
            tuple(known) if text.plural else known[0],
            locations=[(file, None) for file in files],
            flags=["fuzzy"] if before and before.fuzzy else [],
            user_comments=before.user_comments if before else [],
            context=text.context or None,
        )


def main() -> None:
    domains = extract()
    for source in catalogs.sources():
        catalog = catalogs.read(source)
        update(catalog, domains[source.stem])
        with source.open("wb") as file:
            write_po(file, catalog, width=0, ignore_obsolete=True)
        left = len(list(untranslated(catalog)))
        print(f"{source.relative_to(catalogs.LOCALE.parent)}: {len(catalog)} texts, {left} to translate")
    catalogs.compile_catalogs()


if __name__ == "__main__":
    main()
