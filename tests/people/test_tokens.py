from apps.accounts.models import ApiToken
from apps.accounts.scopes import Scope
from apps.portal import scopes
from tests.support.people import submit
from tests.support.routes import all_routes
from tests.support.world import Caller


def make(caller, *, status=201, **given):
    made = caller.post(f"orgs/{caller.org}/api-tokens/", {"name": "script", **given}, status=status)
    return Caller(caller.world, caller.org, caller.user, token=made) if status == 201 else made


def test_a_token_reaches_only_what_its_scopes_name(world):
    device, audit = world.device, f"orgs/{world.org}/audit/"
    reader = make(world.owner, scopes=[" Devices:Read ", "devices:read"])
    assert reader.token["scopes"] == ["devices:read"]
    reader.get("me/")
    reader.get(f"devices/{device.id}")
    assert reader.send("HEAD", "devices/").status_code == 200
    assert "audit:read" in reader.get(audit, status=403, code="scope_required")["detail"]
    reader.propose(device, "system_info", status=403, code="scope_required")

    doer = make(world.owner, scopes=["actions:write"])
    proposed = doer.propose(device, template="uptime")
    assert doer.reload(proposed)["state"] == "proposed"
    doer.approve(proposed, status=403)
    doer.get("devices/", status=403, code="scope_required")
    make(world.operator, scopes=["audit:read"]).get(audit, status=403, code="forbidden")


def test_a_route_that_no_scope_lists_is_closed_and_a_token_without_scopes_is_as_it_was(world):
    path = f"orgs/{world.org}/api-tokens/"
    make(world.owner, scopes=list(Scope)).get(path, status=403, code="scope_required")
    assert world.token.get(path)["results"][0]["scopes"] is None


def test_the_scopes_name_only_routes_that_exist_and_each_once():
    served = {scopes.call_of("", route).strip() for route in all_routes() if route.startswith("/api/v1/")}
    listed = [*scopes.FOR_EVERY_TOKEN, *(call for scope in Scope for call in scopes.ROUTES[scope])]
    assert {call.split()[1] for call in listed} <= served
    assert len(listed) == len(set(listed))


def test_the_reference_names_the_scope_of_a_route(world):
    paths = world.nobody.get("/api/schema/?format=json", Accept="application/json")["paths"]
    assert "`devices:read`" in paths["/api/v1/devices/{device_id}/"]["get"]["description"]
    assert "description" not in paths["/api/v1/devices/{device_id}/"]["patch"]


def test_no_scopes_is_refused_and_never_taken_for_all(world):
    for bad in ([], ["everything"], "devices:read"):
        assert [name[:6] for name in make(world.owner, scopes=bad, status=400)["fields"]] == ["scopes"]
    refused = submit(world.owner, f"/orgs/{world.org}/settings/api-tokens/", name="script", scopes="")
    assert list(refused.json()["fields"]) == ["scopes"]
    assert not ApiToken.objects.exists()


def test_a_token_expires(world):
    brief, lasting = make(world.owner, expires_in_s=60), world.token
    brief.get("me/")
    world.travel(61)
    assert brief.get("me/", status=401)["detail"] == "The API token has expired."
    lasting.get("me/")
