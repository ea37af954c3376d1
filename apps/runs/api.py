from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field
from rest_framework.request import Request
from rest_framework.response import Response

from apps.actions import api as actions
from apps.actions.access import visible_actions
from apps.actions.reconciliation import FindingInput
from apps.fleet.models import FleetRun
from apps.grants.access import visible_requests
from apps.grants.api import PermissionRequest
from apps.portal.api import ApiView, Empty, Reply, TextOrNull, endpoint, respond
from apps.runs import controls, models, review, settlement
from apps.runs.access import access_run, visible_runs
from apps.schedules.access import access_task
from edge_agent.protocol.base import lowered


class Run(Reply):
    id: str
    task: str = Field(validation_alias="task_id")
    trigger: models.Run.Trigger
    state: models.Run.State
    reason: TextOrNull = Field(description="A code from a fixed list.")
    detail: TextOrNull = Field(validation_alias="explanation")
    missed: int = Field(description="Earlier due times that were folded into this run.")
    tokens: int
    conversation: str | None = Field(validation_alias="conversation_id")
    needs_finding: bool = Field(description="It holds its task until someone posts to `reconcile/`.")
    finding: actions.Finding | None
    requested_at: datetime
    due_at: datetime
    start_by: datetime = Field(description="Until when it waits for its device.")
    started_at: datetime | None
    cancel_requested_at: datetime | None
    ended_at: datetime | None
    actions: list[actions.Action]
    fleet_run: str | None = Field(description="For a task on a group, which then has no `actions` here.")


class RunDetail(Run):
    permission_requests: list[PermissionRequest]
    summary: review.Summary | None = Field(description="Of a guided run.")


class RunFilter(BaseModel):
    state: Annotated[models.Run.State, BeforeValidator(lowered)] | None = None


class _RunView(ApiView):
    def fields_of(self, runs: list[models.Run]) -> list[dict[str, object]]:
        by_run: dict[str, list[actions.Action]] = {run.id: [] for run in runs}
        for action in visible_actions(self.actor).filter(run_id__in=by_run).order_by("created_at"):
            by_run[action.run_id].append(actions.shown(action))
        on_groups = [run.id for run in runs if run.task.on_group]
        fleet_runs = dict(FleetRun.objects.filter(run_id__in=on_groups).values_list("run_id", "pk"))
        return [
            vars(run)
            | {"fleet_run": fleet_runs.get(run.id)}
            | {"explanation": run.explanation, "finding": getattr(run, "finding", None), "actions": by_run[run.id]}
            for run in runs
        ]

    def without_body(self) -> models.Run:
        run = access_run(self.actor, self.kwargs["run_id"])
        self.body(Empty)
        return run

    def current(self, run_id: str, status: int = 200) -> Response:
        row = models.Run.objects.filter(pk=access_run(self.actor, run_id).id)
        run = self.settled(run_id, lambda: access_run(self.actor, run_id), lambda: settlement.is_at_rest(row.get()))
        more = {
            "permission_requests": list(visible_requests(self.actor).filter(run_id=run_id).order_by("created_at")),
            "summary": review.summary_of(run) if run.is_guided else None,
        }
        return respond(RunDetail.model_validate(self.fields_of([run])[0] | more), status)


class TaskRuns(_RunView):
    @endpoint("List a task's runs", query=RunFilter, reply=Run, lists=True)
    def get(self, request: Request, task_id: str) -> Response:
        rows = visible_runs(self.actor).filter(task=access_task(self.actor, task_id))
        runs, next_url = self.one_page(
            rows.filter(**self.query(RunFilter).model_dump(exclude_none=True)), "-requested_at"
        )
        return self.whole_list([Run.model_validate(fields) for fields in self.fields_of(runs)], next_url)


class RunNow(_RunView):
    @endpoint("Run a task now", reply=RunDetail, creates=True, waits=True)
    def post(self, request: Request, task_id: str) -> Response:
        task = access_task(self.actor, task_id)
        return self.current(self.once(self.body(Empty), lambda: controls.run_now(task, actor=self.actor).id), 201)


class GuidedRuns(_RunView):
    @endpoint("Prepare a guided run", reply=RunDetail, creates=True)
    def post(self, request: Request, task_id: str) -> Response:
        task = access_task(self.actor, task_id)
        made = self.once(self.body(Empty), lambda: controls.prepare_guided_run(task, actor=self.actor).id)
        return self.current(made, 201)


class OneRun(_RunView):
    @endpoint("Show a run", reply=RunDetail, waits=True)
    def get(self, request: Request, run_id: str) -> Response:
        return self.current(run_id)


class Start(_RunView):
    @endpoint("Start a guided run", reply=RunDetail, waits=True)
    def post(self, request: Request, run_id: str) -> Response:
        controls.start_guided_run(self.without_body(), actor=self.actor)
        return self.current(run_id)


class Cancel(_RunView):
    @endpoint("Cancel a run", reply=RunDetail, waits=True)
    def post(self, request: Request, run_id: str) -> Response:
        controls.cancel(self.without_body(), actor=self.actor)
        return self.current(run_id)


class AskAgain(_RunView):
    @endpoint("Ask the device again about a run", reply=RunDetail)
    def post(self, request: Request, run_id: str) -> Response:
        controls.ask_again(self.without_body(), actor=self.actor)
        return self.current(run_id)


class Reconcile(_RunView):
    @endpoint("Record a finding about a run", body=FindingInput, reply=RunDetail)
    def post(self, request: Request, run_id: str) -> Response:
        controls.reconcile(access_run(self.actor, run_id), self.body(FindingInput), actor=self.actor)
        return self.current(run_id)
