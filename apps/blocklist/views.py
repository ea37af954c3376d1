from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from apps.accounts.models import Organization
from apps.blocklist import rules, sync
from apps.core.errors import find, parse
from apps.portal.pages import PageRequest, made_once, page, posted, show, stay
from edge_agent.protocol.blocklist import patterns, scope

LISTED_DEVICES = 20


@page("GET", "POST")
def listing(request: PageRequest, org: Organization) -> HttpResponse:
    rows = rules.access_rules(request.actor, org.id)
    if request.method == "POST":
        given = parse(patterns.Rule, posted(request, "pattern", "reason"))
        made_once(request, given.as_json(), lambda: rules.add_rule(org, given, actor=request.actor).id)
        return stay(request, "blocklist", org.id, saying=_("The rule was added."))
    spread = sync.spread(org.id)
    without = sync.without_the_rules(org.id).order_by("name")
    context = {
        "org": org,
        "rules": rows.select_related("created_by"),
        "spread": spread,
        "without": without[:LISTED_DEVICES] if spread.current < spread.devices else [],
        "unlisted": max(0, spread.devices - spread.current - LISTED_DEVICES),
        "built_in": [text for text in scope.EXPLANATIONS.values() if text.endswith(".")],
    }
    return show(request, "blocklist/settings.html", "blocklist/_rules.html", context)


@page("POST")
def check(request: PageRequest, org: Organization) -> HttpResponse:
    rules.access_rules(request.actor, org.id)
    given = parse(rules.CommandToTry, posted(request, "command", "shell", "cwd"))
    match = rules.try_command(org, given, actor=request.actor)
    return render(request, "blocklist/_verdict.html", {"match": match, "own": match and match.rule == patterns.RULE})


@page("POST")
def remove(request: PageRequest, org: Organization, rule_id: str) -> HttpResponse:
    rules.remove_rule(find(rules.access_rules(request.actor, org.id), rule_id), actor=request.actor)
    return stay(request, "blocklist", org.id, saying=_("The rule was removed."))
