"""Groups and fleet runs, for tests in the in-process world."""

from apps.accounts.models import Membership
from apps.devices.models import Group, Share
from apps.signaling.link_session import LinkOver
from tests.support.scheduling import published, runs_of, until_due
from tests.support.world import output


def devices(owner, count, **readiness):
    """Named `box-0` and so on, which is also the order of their turns."""
    return [owner.add_device(f"box-{number}", **readiness) for number in range(count)]


def group_of(world, members, name="Servers"):
    group = Group.objects.create(org_id=world.org, name=name)
    group.devices.set([device.id for device in members])
    return group


def share(owner, device, member, capabilities):
    membership = Membership.objects.get(org=owner.org, user=member.user)
    return Share.objects.create(
        org_id=owner.org, device_id=device.id, owner=owner.user, member=membership, capabilities=capabilities
    )


def propose(caller, on, *, status=201, code=None, **given):
    """On a group or a list of devices. Unless it is told otherwise: a template, with no canary."""
    body = {"group": on.id} if isinstance(on, Group) else {"devices": [device.id for device in on]}
    body |= {} if "op" in given else {"op": "exec", "input": {"template": "uptime"}, "canary": 0}
    return caller.post(f"orgs/{caller.org}/fleet-runs/", body | given, status=status, code=code)


def act(caller, verb, run, body=None, **more):
    reply = caller.post(f"fleet-runs/{run['id']}/{verb}/", body, **more)
    caller.world.work()
    return reply


def approve(caller, run, **more):
    return act(caller, "approve", run, {"digest": run["digest"]}, **more)


def started(caller, on, **given):
    return approve(caller, propose(caller, on, **given))


def seen(caller, run):
    """Once the woken jobs have run."""
    caller.world.work()
    return caller.get(f"fleet-runs/{run['id']}/")


def ending(caller, run):
    shown = seen(caller, run)
    return shown["state"], shown["reason"]


def table(caller, run):
    """Each target's state, with its reason where it has one."""
    return [":".join(filter(None, (each["state"], each["reason"]))) for each in seen(caller, run)["targets"]]


def sent(members):
    """How many dispatches each device is sent now."""
    return [len(device.link.dispatches()) for device in members]


def take(device):
    """The one dispatch that is due, as an action that the test can end."""
    (seal,) = device.link.dispatches()
    return {"id": seal.action, "digest": seal.digest}


def serve(device, stdout="", outcome="succeeded"):
    action = take(device)
    result = None if outcome == "unknown" else output(stdout, exit_code=int(outcome != "succeeded"))
    device.link.end(action, outcome, result)
    device.world.work()
    return action


def wait(world, seconds, online=()):
    """Those devices are online at the end of it, and the scans have run."""
    world.travel(seconds)
    for device in online:
        try:
            device.link.beat()
        except LinkOver:
            device.connect()
    world.scan()


def group_task(world, group, standing=None, **given):
    """Published, and hourly."""
    return published(world, standing, device=None, group=group.id, **given)


def next_occurrence(world, task, online):
    """The task's next run, and the fleet run that it is."""
    wait(world, until_due(world, task), online)
    run = runs_of(world, task)[-1]
    return run, seen(world.owner, {"id": run["fleet_run"]})
