"""Random histories of asking, deciding and using, against a separate account of what was granted."""

from dataclasses import dataclass

import pytest
from django.db import transaction
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from hypothesis.stateful import run_state_machine_as_test as run_machine

from apps.accounts.access import person
from apps.actions import gate
from apps.assistant.models import Conversation, Turn
from apps.audit import trail
from apps.audit.actors import Surface
from apps.core.errors import Conflict, Invalid
from apps.grants import granting, requests
from apps.grants.models import Grant
from tests.support.granting import pass_time

LOGS, BOXES, MODEL = "recent_logs", "container_logs", "model.example"
# What each resource reaches, written out, so that none of the product's matching is trusted here.
REACH = {"/a": {"/a/1", "/a/b/1"}, "/a/b": {"/a/b/1"}, "/ab": {"/ab/1"}, "web": {"web"}, "db": {"db"}}
REACH["*"] = {"/a/1", "/a/b/1", "/ab/1", "/a/../1", "web", "db"}
READS = [(LOGS, "path" if "/" in target else "unit", target) for target in sorted(REACH["*"])]
READS += [(BOXES, "container", "web"), (BOXES, "container", "db")]
STEP_S, REQUEST_S = 750, 3600  # No multiple of the step is near a lifetime, so a slow machine changes nothing.

FIELDS = {
    "operations": st.sampled_from([[LOGS], [BOXES, LOGS], [BOXES]]),
    "resources": st.lists(st.sampled_from(sorted(REACH)), min_size=1, max_size=2, unique=True).map(sorted),
    "uses": st.sampled_from([3, 2, 1]),
    "lifetime_s": st.sampled_from([2500, 1000]),
}
ITEMS = st.fixed_dictionaries(FIELDS)
EXPORTS = st.sampled_from([[MODEL], [], ["other.example"]])
NARROWINGS = st.one_of(
    st.sampled_from([{"uses": 1}, {"exports": []}, {"lifetime_s": 1000}, {}]),
    *[st.fixed_dictionaries({name: each}) for name, each in (FIELDS | {"exports": EXPORTS}).items()],
)
PICK = st.integers(0, 50)


def no_wider(item, asked):
    return (
        set(item["operations"]) <= set(asked["operations"])
        and set(item["exports"]) <= set(asked["exports"])
        and all(any(REACH[part] <= REACH[whole] for whole in asked["resources"]) for part in item["resources"])
        and item["uses"] <= asked["uses"]
        and item["lifetime_s"] <= asked["lifetime_s"]
    )


@dataclass
class Asked:
    row: object
    item: dict
    at: int
    granted: dict | None = None
    narrowing: dict | None = None
    receipt: object = None


@dataclass
class Held:
    item: dict
    until: int
    used: int = 0
    revoked: bool = False


class Grants(RuleBasedStateMachine):
    def __init__(self, world, seen):
        super().__init__()
        self.world, self.seen, self.owner = world, seen, person(world.owner.user, Surface.API)
        made = world.owner.post(f"devices/{world.device.id}/conversations/")
        self.turn = Turn(conversation=Conversation.objects.get(pk=made["id"]), destination=MODEL)
        self.device = self.turn.conversation.device
        self.clock, self.asked, self.held, self.unsent = 0, [], {}, []

    def in_force(self, held):
        return not held.revoked and self.clock < held.until

    def decide(self, asked, narrowing):
        decision = requests.Decision(revision=1, items=[{"id": "1", "approve": True, **narrowing}])
        return requests.decide(asked.row, decision, actor=self.owner)

    @initialize(item=ITEMS, narrowing=NARROWINGS, revoke_first=st.booleans(), waits=st.integers(0, 4))
    def begin_with_grants_in_use(self, item, narrowing, revoke_first, waits):
        """Hypothesis leaves rules out of most histories, so each begins with something to act on."""
        for each in ({}, narrowing):
            self.request(item)
            self.narrow(0, each)
        first = next(iter(self.held.values())).item
        for read in READS:
            if not any(read[2] in REACH[each] for each in first["resources"]):
                self.use(0, read, 0)
        self.use(0, READS[0], 1)
        self.send(revoke_first)
        for _ in range(waits):
            self.expire()
        self.use(1, READS[0], 2)

    @rule(item=ITEMS)
    def request(self, item):
        place = {"conversation_id": self.turn.conversation_id, "revision": 1, "conversation_version": 1}
        with trail.changing(self.world.org):
            ask = requests.Ask(items=[item])
            row = requests.open_request(
                self.device, ask, actor=self.turn.assistant, destination=MODEL, expires_at=None, **place
            )
        self.asked.append(Asked(row, item | {"exports": [MODEL]}, self.clock))

    @rule(pick=PICK, narrowing=NARROWINGS)
    def narrow(self, pick, narrowing):
        choices = [asked for asked in self.asked if not asked.receipt] or self.asked
        asked = choices[pick % len(choices)]
        item = asked.item | narrowing
        if not no_wider(item, asked.item):
            self.seen.add("widening refused")
            with pytest.raises(Invalid):
                self.decide(asked, narrowing)
        elif asked.receipt and item == asked.granted:
            assert self.decide(asked, narrowing) == asked.receipt
        elif asked.receipt or self.clock - asked.at > REQUEST_S:
            self.seen.add("conflict")
            with pytest.raises(Conflict):
                self.decide(asked, narrowing)
        else:
            self.seen.add("granted whole" if item == asked.item else "narrowed")
            asked.receipt, asked.granted, asked.narrowing = self.decide(asked, narrowing), item, narrowing
            self.held[asked.receipt.granted[0].grant] = Held(item, self.clock + item["lifetime_s"])

    @rule(pick=PICK)
    def replay(self, pick):
        decided = [asked for asked in self.asked if asked.receipt]
        asked = decided[pick % len(decided)]
        assert self.decide(asked, asked.narrowing) == asked.receipt

    @rule(pick=PICK, stray=st.sampled_from(READS), times=st.integers(1, 3))
    def use(self, pick, stray, times):
        """One read at random, and some that a grant was once good for."""
        item = list(self.held.values())[pick % len(self.held)].item
        aimed = [read for read in READS if read[0] in item["operations"] and read[2] in REACH[item["resources"][0]]]
        for op, field, target in [stray, *aimed[:1] * times]:
            covering = {
                grant: held
                for grant, held in self.held.items()
                if op in held.item["operations"] and any(target in REACH[each] for each in held.item["resources"])
            }
            live = {grant: held for grant, held in covering.items() if self.in_force(held)}
            usable = {grant for grant, held in live.items() if held.used < held.item["uses"]}
            action = gate.propose(self.device, op, {field: target}, actor=self.turn.assistant, origin=self.turn.origin)
            self.seen.add("used" if usable else "spent" if live else "ended" if covering else "not covered")
            if usable:
                assert action.state == "approved"
                assert action.grant_id in usable
                self.held[action.grant_id].used += 1
                self.unsent.append((action, self.clock))
            else:
                assert (action.state, action.reason) == ("blocked", "no_grant")

    @rule(revoke_first=st.booleans())
    def send(self, revoke_first):
        if revoke_first and self.unsent:
            self.revoke(list(self.held).index(self.unsent[-1][0].grant_id))
        due = {
            action.id for action, at in self.unsent if at == self.clock and self.in_force(self.held[action.grant_id])
        }
        assert {seal.action for seal in self.world.device.link.dispatches()} == due
        for action, _ in self.unsent:
            self.seen.add("sent" if action.id in due else "released")
            self.held[action.grant_id].used -= action.id not in due
        self.unsent = []

    @rule(pick=PICK)
    def revoke(self, pick):
        grant = list(self.held)[pick % len(self.held)]
        granting.revoke_grant(Grant.objects.get(pk=grant), actor=self.owner)
        self.held[grant].revoked = True

    @rule()
    def expire(self):
        pass_time(self.world, STEP_S)
        self.clock += STEP_S

    @invariant()
    def the_rows_hold_what_was_granted_and_no_more(self):
        rows = {grant.id: grant for grant in Grant.objects.all()}
        assert set(rows) == set(self.held)
        for grant, held in self.held.items():
            row = rows[grant]
            assert row.used == held.used <= held.item["uses"]
            lifetime_s = round((row.expires_at - row.created_at).total_seconds(), -1)
            assert {name: (vars(row) | {"lifetime_s": lifetime_s})[name] for name in held.item} == held.item


def test_no_history_widens_a_grant_or_overspends_it(world):
    seen, _ = set(), world.device

    class RolledBack(Grants):
        def __init__(self):
            self.undo = transaction.atomic()
            self.undo.__enter__()
            pass_time(world, 0)
            super().__init__(world, seen)

        def teardown(self):
            transaction.set_rollback(True)
            self.undo.__exit__(None, None, None)

    run_machine(
        RolledBack, settings=settings(max_examples=25, stateful_step_count=15, suppress_health_check=HealthCheck)
    )
    decisions = {"granted whole", "narrowed", "widening refused", "conflict"}
    assert seen == decisions | {"used", "spent", "ended", "not covered", "sent", "released"}
