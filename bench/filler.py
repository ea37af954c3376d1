"""For `list_pages`: fills the database of a running Manager, and prints the pages to ask for as JSON."""

import json

import django
from django.conf import settings

django.setup()
settings.ALLOWED_HOSTS.append("testserver")

from django.db import connection  # noqa: E402

from bench.cases.list_pages import SIZES  # noqa: E402
from tests.support.crowd import Crowd  # noqa: E402
from tests.support.world import World  # noqa: E402


def main() -> None:
    crowd = Crowd(World())
    crowd.grow(**SIZES)
    if connection.vendor == "postgresql":
        connection.cursor().execute("VACUUM ANALYZE")  # As autovacuum would have, had the rows come over a year.
    cookie = settings.SESSION_COOKIE_NAME
    pages = [vars(page) | {"caller": f"{cookie}={page.caller.client.cookies[cookie].value}"} for page in crowd.pages()]
    print(json.dumps({"org": crowd.org, "pages": pages}))


if __name__ == "__main__":
    main()
