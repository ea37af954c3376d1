import hashlib

import pytest
from pydantic import ValidationError

from edge_agent.protocol.base import canonical
from edge_agent.protocol.operations import OPERATIONS
from edge_agent.protocol.plans import Plan, ShellMissing, build_plan
from edge_agent.protocol.templates import Template

DEVICE = "dev_" + "A" * 22
TEMPLATE = Template.model_validate(
    {
        "name": "tail",
        "argv": ["tail", "-n{count}", "{file}"],
        "params": {"count": {"type": "integer", "default": 10}, "file": {"type": "path"}},
        "class": "read",
    }
)


def plan(op="exec", **given):
    operation = OPERATIONS[op]
    template = TEMPLATE if "template" in given else None
    return build_plan(
        DEVICE, operation, operation.input(**given), template=template, shells={"sh": "/bin/sh"}, max_runtime_s=600
    )


# Approvals and ledgers hold digests of these exact bytes. A change here needs a new protocol version.
PINNED = [
    (
        {"op": "disk_usage"},
        f'{{"basis":"operation","device":"{DEVICE}","input":{{"limit":15,"path":"/"}},"op":"disk_usage",'
        '"op_class":"read","risk":"low"}',
    ),
    (
        {"command": "echo é"},
        f'{{"argv":["/bin/sh","-c","--","echo \\u00e9"],"basis":"free_form","device":"{DEVICE}",'
        '"input":{"command":"echo \\u00e9","shell":"sh"},"op":"exec","op_class":"destructive",'
        '"output_limit_bytes":65536,"program":"/bin/sh","risk":"critical","timeout_s":600}',
    ),
    (
        {"template": "tail", "params": {"file": "/a"}},
        f'{{"argv":["tail","-n10","/a"],"basis":"template","device":"{DEVICE}",'
        '"input":{"params":{"count":10,"file":"/a"},"template":"tail"},"op":"exec","op_class":"read",'
        '"output_limit_bytes":65536,"program":"tail","risk":"low","template":{"argv":["tail","-n{count}","{file}"],'
        '"class":"read","description":"","name":"tail","params":{"count":{"default":10,"type":"integer"},'
        '"file":{"type":"path"}}},"timeout_s":600}',
    ),
]


@pytest.mark.parametrize(("given", "text"), PINNED)
def test_a_plans_digest_is_pinned(given, text):
    made = plan(**given)
    assert canonical(made.as_json()).decode() == text
    assert made.digest == hashlib.sha256(text.encode()).hexdigest()


@pytest.mark.parametrize(("given", "text"), PINNED)
def test_the_device_rebuilds_an_equal_plan(given, text):
    sent = Plan.model_validate_json(plan(**given).model_dump_json())
    rebuilt = build_plan(
        DEVICE, sent.operation, sent.typed_input, template=sent.template, shells={"sh": "/bin/sh"}, max_runtime_s=600
    )
    assert rebuilt == sent == Plan.model_validate_json(text)


def test_input_as_typed_gives_the_same_plan():
    assert plan(command=" a\r\nb ", shell=" SH", cwd="/tmp//x/") == plan(command="a\nb", cwd="/tmp/x")
    typed = plan(template=" Tail", params={"file": "/a/", "count": " 10 "})
    assert typed.digest == plan(template="tail", params={"file": "/a"}).digest


def test_all_that_is_approved_changes_the_digest():
    variants = [{}, {"command": "b"}, {"cwd": "/tmp"}, {"timeout_s": 5}]
    assert len({plan(**{"command": "a"} | variant).digest for variant in variants}) == len(variants)


def test_the_time_limit_is_capped_by_the_devices():
    assert [plan(command="a", timeout_s=asked).timeout_s for asked in (5, 7200)] == [5, 600]


def test_a_command_is_never_a_built_in_read():
    assert plan("system_info").is_read
    assert not plan(template="tail", params={"file": "/a"}).is_read


def test_a_plan_is_checked_in_its_folder():
    assert plan(command="rm -rf *", cwd="/").blocked_by().rule == "recursive_delete"
    assert plan(command="rm -rf *", cwd="/tmp/x").blocked_by() is None


def test_a_shell_must_have_been_proved():
    with pytest.raises(ShellMissing, match="no bash; it has sh"):
        plan(command="a", shell="bash")


@pytest.mark.parametrize("op", OPERATIONS)
def test_no_input_takes_an_unknown_field(op):
    with pytest.raises(ValidationError, match="approved"):
        plan(op, approved=True)
