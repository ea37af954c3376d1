"""An organization that can be grown to any size from copies of real rows, and its list pages."""

import copy
import json
import random
from dataclasses import dataclass
from datetime import timedelta
from itertools import islice

from django.db import connection, transaction
from django.utils.timezone import now

from apps.accounts.models import Membership, Role, User
from apps.actions.models import Action
from apps.assistant.models import DailyUsage
from apps.audit.kinds import Kind
from apps.audit.models import Chain, Event
from apps.core.ids import new_id
from apps.devices.models import Device, Group, Share, Tag
from apps.fleet.models import FleetRun
from apps.schedules.models import Task
from edge_agent.protocol.base import digest_of
from tests.support.scheduling import published
from tests.support.world import Caller, output

YEAR = timedelta(days=365)
STEPS = ("proposed", "approved", "dispatched", "accepted", "succeeded")


@dataclass(frozen=True)
class Page:
    family: str
    label: str
    caller: Caller
    path: str
    # Something that it must show.
    shows: str


def like(row, **changes):
    twin = copy.copy(row)
    twin.pk = row._meta.pk.get_default()
    for name, value in changes.items():
        setattr(twin, name, value)
    return twin


def save(rows):
    rows = iter(rows)
    while some := list(islice(rows, 1000)):
        type(some[0]).objects.bulk_create(some)


class Crowd:
    """The owner owns every device. The technician has a share of the first group, which holds half of them."""

    def __init__(self, world):
        self.world, self.org, self.chance = world, world.org, random.Random(1)
        self.admin, self.technician, owner, device = world.admin, world.operator, world.owner, world.device
        self.done = owner.start(device)
        device.link.accept(self.done)
        device.link.end(self.done, result=output("ok"))
        device.link.end(lost := owner.start(device), "unknown")
        proposed = owner.propose(device, template="uptime")
        body = {"devices": [device.id], "op": "exec", "input": {"template": "uptime"}}
        self.fleet_run = FleetRun.objects.get(pk=owner.post(f"orgs/{self.org}/fleet-runs/", body)["id"])
        self.target, self.task = self.fleet_run.targets.get(), Task.objects.get(pk=published(world)["id"])
        self.actions = [Action.objects.get(pk=action["id"]) for action in (self.done, lost, proposed)]
        self.device = Device.objects.get()
        self.groups = [Group.objects.create(org_id=self.org, name=f"Customer {number}") for number in range(11)]
        Share.objects.create(
            org_id=self.org,
            group=self.groups[0],
            owner=owner.user,
            member=self.technician.user.memberships.get(),
            capabilities="view control approve",
        )
        self.steps = [Event.objects.get(target_id=self.done["id"], kind=f"action.{step}").as_hashed() for step in STEPS]
        self.devices, self.people, self.largest_run = [], [owner.user], None

    def grow(self, *, devices, members, actions, fleet_runs, events):
        self._add_members(members)
        self._add_devices(devices)
        self._add_actions(actions)
        self._add_fleet_runs(fleet_runs)
        self._replace_events(events)

    def _add_members(self, count):
        people = [User(email=f"member-{len(self.people) + number}@example.com") for number in range(count)]
        save(people)
        save(Membership(org_id=self.org, user=user, role=Role.OPERATOR) for user in people)
        days = [now().date().replace(day=day) for day in range(1, 29)]
        save(
            DailyUsage(org_id=self.org, user=user, day=day, model=f"model-{day.day % 3}", calls=9, output=9000)
            for user in people
            for day in days
        )
        self.people += people

    def _add_devices(self, count):
        """One in five is offline, and one in fifty has a paused task."""
        numbered = {
            number: like(
                self.device,
                name=f"host-{number:05}",
                public_key=str(number),
                online_until=now() + YEAR if number % 5 else None,
            )
            for number in range(len(self.devices), len(self.devices) + count)
        }
        save(numbered.values())
        save(Tag(device=device, name=f"rack-{number % 100}") for number, device in numbered.items())
        places = {number: self.groups[0 if number % 2 == 0 else 1 + number // 2 % 10] for number in numbered}
        save(Group.devices.through(group=places[number], device=device) for number, device in numbered.items())
        paused = {"state": Task.State.PAUSED, "reason": Task.Reason.FAILURES, "next_due_at": None}
        save(like(self.task, device=device, **paused) for number, device in numbered.items() if number % 50 == 0)
        self.devices += numbered.values()

    def _add_actions(self, count):
        """Two in a thousand need a person."""
        done, lost, proposed = self.actions
        proposed.due_at, start = now() + YEAR, now()
        save(
            like(
                {0: lost, 2: proposed}.get(number % 1000, done),
                device=self.devices[number % len(self.devices)],
                created_at=start - YEAR * number / count,
            )
            for number in range(count)
        )

    def _add_fleet_runs(self, count):
        """The newest waits for approval on every device. The others ran on a hundred each."""
        for number in range(count):
            ended = {"state": "succeeded", "ended_at": now(), "attend_at": None}
            waiting = {"due_at": now() + YEAR, "attend_at": now() + YEAR}
            run = like(self.fleet_run, created_at=now() - timedelta(hours=number), **(ended if number else waiting))
            run.save()
            devices = self.chance.sample(self.devices, min(100, len(self.devices))) if number else self.devices
            save(
                like(self.target, run=run, device=device, position=place, state="succeeded" if number else "queued")
                for place, device in enumerate(devices)
            )
            self.largest_run = self.largest_run if number else run

    def _replace_events(self, count):
        """A new and true chain of actions' events over the past year. The owner asks for half of the actions."""
        Event.objects.filter(org_id=self.org).delete()
        chain, start = Chain(pk=self.org, latest_s=int(now().timestamp())), now() - YEAR

        def rows():
            for number in range(count):
                if number % len(STEPS) == 0:
                    device, action = self.devices[number // len(STEPS) % len(self.devices)], new_id("act")
                    user = self.chance.choice(self.people) if number % 2 else self.people[0]
                at, event = start + YEAR * number / count, dict(self.steps[number % len(STEPS)])
                chain.length += 1
                event |= {"id": new_id("evt"), "sequence": chain.length, "previous": chain.head}
                event |= {"at": at.isoformat(timespec="microseconds"), "target_id": action, "device_id": device.id}
                if event["actor_kind"] == "user":
                    event |= {"actor_id": user.id, "user_id": user.id, "actor_label": user.email}
                event["hash"] = chain.head = digest_of(event)
                event |= {"at": connection.ops.adapt_datetimefield_value(at), "details": json.dumps(event["details"])}
                yield tuple(event.values())

        _insert([*self.steps[0], "hash"], rows())
        chain.save()

    def pages(self):
        base, device = f"/orgs/{self.org}", self.devices[0]
        events = Event.objects.filter(org_id=self.org).order_by("sequence")
        early = events.filter(sequence__gt=Chain.objects.get(pk=self.org).length // 10 + 5).first()
        found = []
        for who, caller in (("admin", self.admin), ("technician", self.technician)):
            for label, query in {
                "all": "",
                "search": "q=host+000",
                "group": f"group={self.groups[0].id}",
                "tag": "tag=rack-0",
                "offline": "show=offline",
                "last page": f"page={max(len(self.devices) // 100, 1)}",
            }.items():
                found.append(Page("devices", f"{who}, {label}", caller, f"{base}/devices/?{query}", "host-0"))
            found += [
                Page("devices", f"{who}, no match", caller, f"{base}/devices/?q=nothing", "No device matches"),
                Page("groups", who, caller, f"{base}/devices/groups/", "Customer 0"),
                Page("overview", who, caller, f"{base}/overview/", "host-0"),
                Page("approvals", who, caller, f"{base}/approvals/", "Approvals"),
                Page("actions", who, caller, f"{base}/actions/", "host-0"),
                Page("actions", f"{who}, state", caller, f"{base}/actions/?state=proposed", "Template uptime"),
                Page("tasks", who, caller, f"{base}/tasks/", "host-0"),
                Page("fleet runs", who, caller, f"{base}/fleet-runs/", "uptime"),
                Page("fleet review", who, caller, self.largest_run.path, "host-0"),
            ]
        found += [
            Page("actions", "admin, device", self.admin, f"{base}/actions/?device={device.id}", "Free-form"),
            Page("members", "admin", self.admin, f"{base}/settings/members/", "member-1"),
            Page("usage", "admin", self.admin, f"{base}/settings/usage/", "member-1"),
            Page("audit", "chain", self.admin, f"{base}/audit/chain/?of={early.target_id}", "succeeded"),
        ]
        owner, day, nothing = self.people[0].email, early.at.date(), "No event matches"
        name = Device.objects.get(pk=early.device_id).name
        for label, query, shows in [
            ("all", "", "host-0"),
            ("deep page", f"before={early.sequence}", "host-0"),
            ("person", f"person={owner}", "host-0"),
            ("device", f"device_name={name}", name),
            ("large group", f"group={self.groups[0].id}", "host-0"),
            ("small group", f"group={self.groups[1].id}", "host-0"),
            ("kind", f"kind={Kind.ACTION_APPROVED}", "approved"),
            ("area", "kind=actions", "host-0"),
            ("rare area", "kind=connections", nothing),
            ("rare kind", f"kind={Kind.DEVICE_PANIC}", nothing),
            ("rare actor", "by=guest", nothing),
            ("one day", f"since={day}&until={day}", "host-0"),
            ("until", f"until={day}", "host-0"),
            ("person, rare kind", f"person={owner}&kind={Kind.ACTION_SUCCEEDED}", nothing),
            ("area, device", f"kind=actions&device={early.device_id}", name),
            ("area, rare actor", "kind=actions&by=guest", nothing),
            ("rare area, group", f"kind=connections&group={self.groups[0].id}", nothing),
            ("group, person, since", f"group={self.groups[0].id}&person={owner}&since={day}", "host-0"),
        ]:
            found.append(Page("audit", label, self.admin, f"{base}/audit/?{query}", shows))
        return found


def _insert(columns, rows):
    """Past the ORM, which would take minutes over a million."""
    names = ", ".join(f'"{name}"' for name in columns)
    while some := list(islice(rows, 20_000)):
        with transaction.atomic(), connection.cursor() as cursor:
            if connection.vendor == "sqlite":
                cursor.execute("PRAGMA cache_size=-500000")
                cursor.executemany(
                    f"INSERT INTO audit_event ({names}) VALUES ({', '.join(['%s'] * len(columns))})", some
                )
            else:
                with cursor.copy(f"COPY audit_event ({names}) FROM STDIN") as stream:
                    for row in some:
                        stream.write_row(row)
