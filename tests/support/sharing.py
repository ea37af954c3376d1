"""For `world`: groups, shares and transfers."""


def new_group(caller, *devices, name="Servers", **expected):
    return caller.post(
        f"orgs/{caller.org}/groups/", {"name": name, "devices": [each.id for each in devices]}, **expected
    )


def change_group(caller, group, *, status=None, code=None, **changes):
    given = {name: value if name == "name" else [each.id for each in value] for name, value in changes.items()}
    return caller.request("PATCH", f"groups/{group['id']}/", given, status=status, code=code)


def share(caller, shared, member, *capabilities, status=201, code=None, **more):
    """`shared` is a device, or a group's reply."""
    path = f"groups/{shared['id']}" if isinstance(shared, dict) else f"devices/{shared.id}"
    given = {"member": member.user.id, "capabilities": capabilities, **more}
    return caller.post(f"{path}/shares/", given, status=status, code=code)


def transfer(caller, device, heir, **expected):
    return caller.post(f"devices/{device.id}/transfer/", {"owner": heir.user.id, "org": heir.org}, **expected)


def names(caller, query=""):
    return sorted(device["name"] for device in caller.get(f"devices/?{query}")["results"])
