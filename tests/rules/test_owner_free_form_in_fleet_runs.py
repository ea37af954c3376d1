"""owner-free-form: no fleet run runs a free-form command, even the owner's on their own devices."""

from apps.fleet.models import FleetRun
from tests.support.fleet import propose


def test_owner_free_form_is_refused_in_a_fleet_run_as_are_files(world):
    propose(world.owner, [world.device], op="exec", input={"command": "true"}, status=403)
    propose(world.owner, [world.device], op="create_file", input={"path": "/srv/a", "text": ""}, status=400)
    propose(world.owner, [world.device], op="read_file", input={"path": "/srv/a"}, status=400)
    assert not FleetRun.objects.exists()
