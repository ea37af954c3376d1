from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.audit import trail
from tests.support.browser import words_of
from tests.support.crowd import Crowd


def test_no_list_page_takes_more_queries_as_the_organization_grows(world):
    crowd = Crowd(world)

    def queries():
        counts = {}
        for page in crowd.pages():
            with CaptureQueriesContext(connection) as seen:
                response = page.caller.send("GET", page.path)
            assert response.status_code == 200, page
            assert page.shows in words_of(response), page
            counts[page.family, page.label] = len(seen)
        return counts

    crowd.grow(devices=4, members=1, actions=4, fleet_runs=2, events=40)
    few = queries()
    crowd.grow(devices=12, members=4, actions=12, fleet_runs=3, events=200)
    assert {page: (few[page], count) for page, count in queries().items() if count > few[page]} == {}
    assert trail.verify(world.org).problem is None
