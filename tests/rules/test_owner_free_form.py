"""owner-free-form: free-form text is for the device's owner, signed in, and is always critical."""

from apps.actions.models import Action
from apps.core.text import visible
from apps.devices.models import Device


def test_owner_free_form_is_refused_to_everyone_else(world):
    for caller, status in ((world.admin, 403), (world.token, 403), (world.operator, 404), (world.nobody, 401)):
        caller.propose(world.device, command="true", status=status)
    assert not Action.objects.exists()


def test_owner_free_form_means_the_devices_owner_not_the_organizations(world):
    theirs = world.operator.add_device()
    world.owner.propose(theirs, command="true", status=403)
    assert world.operator.start(theirs)["state"] == "dispatched"


def test_owner_free_form_cannot_be_reached_by_repeating_it_or_through_the_assistant(world, model):
    denied = world.owner.do("deny", world.owner.propose(world.device, command="true"))
    world.owner.connect_model(model)
    conversation = world.owner.post(f"devices/{world.device.id}/conversations/")
    for caller, status in ((world.admin, 404), (world.token, 403)):
        caller.do("propose-again", denied, status=403)
        caller.post(f"devices/{world.device.id}/conversations/", status=403)
        caller.post(f"conversations/{conversation['id']}/messages/", {"text": "Run true."}, status=status)
    assert Action.objects.count() == 1
    world.owner.do("propose-again", denied, status=201)
    world.token.do("propose-again", denied, status=403)


def test_owner_free_form_is_not_sent_once_the_device_has_another_owner(world):
    action = world.owner.approve(world.owner.propose(world.device, command="true"))
    Device.objects.update(owner=world.admin.user)
    assert world.device.link.attend() == []
    assert world.owner.standing(action) == ("not_started", "access_lost")


def test_owner_free_form_is_critical_and_shown_whole(world):
    command = "echo " + "long " * 3000 + "end"
    action = world.owner.propose(world.device, command=command, shell="sh", cwd="/srv", timeout_s=20)
    plan = action["plan"]
    assert (action["risk"], plan["basis"], plan["cwd"], plan["timeout_s"]) == ("critical", "free_form", "/srv", 20)
    assert plan["argv"] == ["/bin/sh", "-c", "--", command]
    assert world.owner.propose(world.device, command="true", timeout_s=7200)["plan"]["timeout_s"] == 600


def test_owner_free_form_takes_only_a_shell_that_the_device_proved(world):
    device = world.owner.add_device(shells={"sh": "/bin/sh", "zsh": "/bin/zsh", "cmd.exe": "cmd.exe"})
    for shell in ("bash", "pwsh", "zsh", "cmd.exe", "/bin/sh"):
        assert list(world.owner.propose(device, command="true", shell=shell, status=400)["fields"]) == ["input.shell"]
    assert world.owner.propose(device, command="true")["plan"]["program"] == "/bin/sh"


def test_owner_free_form_invisible_characters_are_written_out():
    for point in (0x202E, 0x2066, 0x200B, 0xFEFF, 0xA0, 0x1B, 0x0D, 0x3164, 0xFE0F, 0xE0041, 0x2028):
        assert visible(f"a{chr(point)}b") == f"a<U+{point:04X}>b"
    assert visible("écho 中文\n\tx") == "écho 中文\n\tx"
