"""capability-from-input: the typed input decides what is needed, for authorization and audit alike."""

from edge_agent.protocol.operations import OPERATIONS

NEEDS = [
    ("system_info", {}, "system", "device"),
    ("process_list", {}, "system", "device"),
    ("network_ports", {}, "system", "device"),
    ("disk_usage", {"path": "/var"}, "system", "device"),
    ("service_status", {}, "system", "device"),
    ("recent_logs", {}, "logs", "journal"),
    ("recent_logs", {"unit": " nginx "}, "logs", "nginx"),
    ("recent_logs", {"path": "/var//log/./syslog/"}, "logs", "/var/log/syslog"),
    ("container_list", {}, "containers", "device"),
    ("container_logs", {"container": "web"}, "logs", "web"),
    ("exec", {"template": " Uptime"}, "template", "uptime"),
    ("exec", {"command": "uptime"}, "free_form", "uptime"),
]


def test_capability_from_input_is_the_same_in_the_audit_log_and_in_the_seal(world):
    assert {op for op, *_ in NEEDS} == set(OPERATIONS)
    for op, given, capability, resource in NEEDS:
        action = world.owner.propose(world.device, op, **given)
        if op == "exec":
            world.owner.approve(action)
        (seal,) = world.device.link.dispatches()
        assert (seal.plan.need.capability, seal.plan.need.resource) == (capability, resource)
        assert world.events(action)[0].details["capability"] == capability


def test_capability_from_input_decides_who_may_use_one_operation(world):
    for caller in (world.token, world.admin):
        assert caller.propose(world.device, template="uptime")["state"] == "proposed"
        caller.propose(world.device, command="uptime", status=403, code="forbidden")


def test_capability_from_input_a_template_cannot_carry_free_form_fields(world):
    for extra in ({"command": "id"}, {"shell": "bash"}, {"cwd": "/tmp"}, {"capability": "system"}):
        world.token.propose(world.device, template="uptime", **extra, status=400, code="invalid")
    assert world.owner.get("actions/")["results"] == []
