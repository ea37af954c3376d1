"""What becomes of scheduled work and fleet runs when their device changes hands."""

from apps.audit import trail
from apps.audit.actors import Actor
from apps.devices.models import Device
from apps.fleet import interruptions
from apps.runs import controls, publishing, transitions
from apps.runs.models import Run
from apps.schedules.models import Task


def device_transferred(device: Device, former_org_id: str, *, actor: Actor) -> None:
    """Its tasks pause, and what is open is called off. A task on a group goes on without it."""
    with trail.changing(former_org_id):
        tasks = Task.objects.filter(device=device, org=former_org_id).exclude(state=Task.State.DELETED)
        for task in tasks.all():
            publishing.catch_up_rehearsals(task)
        for run_id in list(Run.objects.filter(task__in=tasks, ended_at=None).values_list("pk", flat=True)):
            controls.call_off(transitions.load(run_id), actor=actor)
        for task in tasks.all():
            transitions.end_rehearsals(task)
            if task.state in (Task.State.ACTIVE, Task.State.PAUSED):
                transitions.pause_and_tell(task, Task.Reason.TRANSFERRED)
        interruptions.device_transferred(device.id, former_org_id, actor=actor)
