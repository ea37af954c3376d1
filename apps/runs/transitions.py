"""The only code that changes a run's state, and what follows for its task. Callers hold the organization's lock."""

from datetime import timedelta

from django.db.models import F
from django.utils.timezone import now

from apps.assistant.models import Conversation
from apps.audit import trail
from apps.audit.actors import SYSTEM, Actor
from apps.audit.kinds import Kind
from apps.core import jobs, live
from apps.core.language import in_english
from apps.grants import granting
from apps.runs.models import Notice, Run
from apps.schedules import lifecycle
from apps.schedules.models import Task

NOTICE_MADE = "notice made"
MAX_FAILURES = 3
# Wake-ups move a run on at once. This is only how soon a lost one is made up for.
LOOK_AGAIN = timedelta(seconds=5)

_TROUBLES: dict[str, Notice.Kind] = {
    Run.State.FAILED: Notice.Kind.FAILED,
    Run.State.MISSED: Notice.Kind.MISSED,
    Run.State.UNKNOWN: Notice.Kind.UNKNOWN,
}
_OWNER_IS_GONE = (Task.Reason.OWNER_INACTIVE, Task.Reason.ACCESS_LOST, Task.Reason.TRANSFERRED)


def load(run_id: str) -> Run:
    return Run.objects.select_related("task").get(pk=run_id)


def record(kind: Kind, run: Run, *, actor: Actor, **details: trail.Detail) -> None:
    trail.record(kind, actor=actor, target=run, device_id=run.task.device_id or "", task=run.task_id, **details)
    live.changed(*run.topics)


def queue(run: Run, *, actor: Actor) -> Run:
    task = run.task
    run.org_id, run.task_revision, run.start_by = task.org_id, task.revision, run.due_at + task.window
    run.attend_at = run.start_by if run.is_guided else now()
    run.save(force_insert=True)
    record(Kind.RUN_QUEUED, run, actor=actor, trigger=run.trigger, missed=run.missed)
    return run


def carry_on(run: Run, state: Run.State, reason: str = "") -> None:
    """The run stays open, or, for a guided run that got another message, is open again."""
    if (run.state, run.reason) != (state, reason):
        live.changed(*run.topics)
    run.state, run.reason, run.ended_at, run.attend_at = state, reason, None, now() + LOOK_AGAIN
    run.save()


def finish(run: Run, state: Run.State, reason: str = "", *, actor: Actor = SYSTEM, needs_finding: bool = False) -> None:
    refined = run.state == Run.State.UNKNOWN
    run.state, run.reason, run.needs_finding = state, reason, needs_finding
    run.ended_at, run.attend_at = run.ended_at or now(), None
    run.save()
    record(Kind.RUN_ENDED, run, actor=actor, outcome=state, reason=reason, missed=run.missed, tokens=run.tokens)
    if run.is_guided:
        if needs_finding:
            end_rehearsals(run.task)
            unknown = state == Run.State.UNKNOWN
            lifecycle.pause(run.task, Task.Reason.UNKNOWN_OUTCOME if unknown else Task.Reason.GUIDED_RUN, actor=SYSTEM)
        return
    granting.end_for_run(run.id, run.org_id)
    if not (refined and run.task.runs.filter(requested_at__gt=run.requested_at).exists()):
        _count(run, as_attempt=not refined)  # Old news says nothing of how the task is doing now.


def _count(run: Run, *, as_attempt: bool) -> None:
    task = run.task
    if run.state == Run.State.SUCCEEDED:
        if task.troubled:
            notify(run, Notice.Kind.RECOVERED)
        task.failures, task.troubled = 0, False
    elif run.state in _TROUBLES:
        notify(run, _TROUBLES[run.state])
        task.failures += as_attempt and run.state == Run.State.FAILED
        task.troubled = True
    if task.state == Task.State.ACTIVE and task.next_due_at is None:
        task.state = Task.State.COMPLETED
    task.save()
    if run.state == Run.State.UNKNOWN:
        lifecycle.pause(task, Task.Reason.UNKNOWN_OUTCOME, actor=SYSTEM)
    elif task.failures >= MAX_FAILURES and task.state == Task.State.ACTIVE:
        pause_and_tell(task, Task.Reason.FAILURES)


def rehearsing(task: Task) -> list[str]:
    """The task's guided runs that another message would continue."""
    runs = task.runs.filter(trigger=Run.Trigger.GUIDED, conversation__guided_run_id=F("pk"))
    return list(runs.values_list("pk", flat=True))


def end_rehearsals(task: Task) -> None:
    """From here on, messages in those runs' conversations are ordinary ones."""
    for run_id in rehearsing(task):
        granting.end_for_run(run_id, task.org_id)
        Conversation.objects.filter(runs=run_id).update(guided_run_id="")


def notify(run: Run, kind: Notice.Kind, about_id: str = "") -> None:
    with in_english():
        details = {"org_id": run.org_id, "task": run.task, "reason": run.reason, "explanation": run.explanation}
    notice, new = Notice.objects.get_or_create(run=run, kind=kind, about_id=about_id, defaults=details)
    if new:
        jobs.wake(NOTICE_MADE, notice.id)


def pause_and_tell(task: Task, reason: Task.Reason) -> None:
    if lifecycle.pause(task, reason, actor=SYSTEM):
        with in_english():
            explanation = task.explanation
        notice = Notice.objects.create(
            org_id=task.org_id,
            task=task,
            kind=Notice.Kind.PAUSED,
            reason=reason,
            explanation=explanation,
            for_admins=reason in _OWNER_IS_GONE,
        )
        jobs.wake(NOTICE_MADE, notice.id)
