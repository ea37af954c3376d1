from tests.support.browser import words_of
from tests.support.people import remove, submit
from tests.support.sharing import change_group, names, new_group
from tests.support.world import HandDevice


def tag(caller, device, *tags, **expected):
    return caller.request("PATCH", f"devices/{device.id}/", {"tags": tags}, **expected)


def test_admins_name_groups_and_a_member_moves_and_counts_only_their_own_devices(world):
    theirs, own = world.device, world.operator.add_device("own", connect=False)
    new_group(world.operator, status=403)
    new_group(world.token, status=403)
    group = new_group(world.admin, theirs, name=" Web   Ünits ")
    new_group(world.admin, name="web ünits", status=409, code="name_taken")
    change_group(world.operator, group, name="Mine", status=403)
    for stranger in (theirs, world.outsider.add_device()):
        assert "remove" in change_group(world.operator, group, add=[own], remove=[stranger], status=400)["fields"]
    assert names(world.owner, f"group={group['id']}") == ["box"]

    for _ in range(2):
        assert change_group(world.operator, group, add=[own]) == group | {"devices": 1, "online": 0}
    assert world.owner.get(f"groups/{group['id']}/") == group | {"name": "Web Ünits", "devices": 2, "online": 1}
    world.operator.request("DELETE", f"groups/{group['id']}/", status=403)
    world.admin.request("DELETE", f"groups/{group['id']}/")
    assert names(world.owner) == ["box", "own"]
    assert world.kinds(group) == ["created", "device_added", "device_added", "deleted"]


def test_an_enrolment_token_puts_its_devices_in_its_group(world):
    group = new_group(world.owner)
    world.outsider.post(f"orgs/{world.outsider.org}/enrollment-tokens/", {"group": group["id"]}, status=400)
    token = world.operator.enrollment_token(group=group["id"])["token"]
    joined = world.nobody.post("enroll/", HandDevice(world).enrolment(token))["device"]
    assert world.operator.get(f"devices/{joined}/")["groups"] == [group["id"]]
    world.add_member("viewer@example.com", "viewer").post(f"orgs/{world.org}/enrollment-tokens/", status=403)


def test_tags_are_cleaned_and_bounded(world):
    device = world.device
    assert tag(world.owner, device, " Front  Desk", "front desk", "DB")["tags"] == ["db", "front desk"]
    for bad in (["a,b"], [" "], ["x" * 41], ["a\0"], ["\u202e"], [str(number) for number in range(21)]):
        tag(world.owner, device, *bad, status=400)
    tag(world.token, device, "db", status=403)
    path = f"/orgs/{world.org}/devices/selection/tags/"
    submit(world.owner, path, device=device.id, tags="Web\uff0c EU ,,\r\n")
    submit(world.owner, path, device=device.id, tags="DB", remove="yes")
    assert world.owner.get(f"devices/{device.id}/")["tags"] == ["eu", "front desk", "web"]
    assert tag(world.owner, device)["tags"] == []


def test_search_and_filters(world):
    web, _ = world.owner.add_device("Web-1"), world.operator.add_device("100% db", connect=False)
    tag(world.owner, web, "front desk", "eu")
    found = {
        "q=WEB": ["Web-1"],
        "q=+desk++linux+": ["Web-1"],
        "q=desk+db": [],
        "q=%25": ["100% db"],
        "q=hostname": [],
        "tag=Front++Desk": ["Web-1"],
        "tag=front": [],
        "online=true": ["Web-1"],
        "online=false": ["100% db"],
        f"owner={world.operator.id}": ["100% db"],
        "orphaned=true": [],
    }
    assert {query: names(world.owner, query) for query in found} == found
    world.owner.get("devices/?q=%00", status=400)
    remove(world.owner, world.operator)
    page = words_of(world.owner.send("GET", f"/orgs/{world.org}/devices/?show=orphaned"))
    assert ("100% db" in page, "Web-1" in page) == (True, False)


def test_a_viewer_is_offered_no_way_to_add_a_device(world):
    viewer, group = world.add_member("viewer@example.com", "viewer"), new_group(world.owner)
    assert viewer.send("GET", f"/orgs/{world.org}/devices/add/").status_code == 403
    for path in (f"/orgs/{world.org}/devices/", f"/groups/{group['id']}/"):
        words = words_of(viewer.send("GET", path))
        assert "No devices" in words
        assert " add " not in words
