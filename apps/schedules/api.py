from datetime import datetime
from typing import Annotated, Any

from django.utils.timezone import now
from pydantic import BaseModel, BeforeValidator, Field
from rest_framework.request import Request
from rest_framework.response import Response

from apps.portal.api import ApiView, Empty, Reply, TextOrNull, endpoint, respond
from apps.runs import controls, publishing, review
from apps.schedules import editing, inputs, models, timing
from apps.schedules.access import access_task, visible_tasks
from edge_agent.protocol.base import Id, lowered


class Task(Reply):
    id: str
    name: str
    device: str | None = Field(validation_alias="device_id", description="Null for a task on a group.")
    group: str | None = Field(validation_alias="group_id")
    rollout: dict[str, int] = Field(description="On a group: each run's `canary`, `concurrency` and `max_failures`.")
    owner: str = Field(validation_alias="owner_id")
    kind: models.Task.Kind
    state: models.Task.State
    reason: TextOrNull = Field(description="Why it is paused.")
    detail: TextOrNull = Field(validation_alias="explanation")
    prompt: TextOrNull
    proposed_by_model: TextOrNull = Field(description="Set where the name and prompt are AI-generated.")
    conversation: str | None = Field(validation_alias="conversation_id")
    template: TextOrNull
    params: dict[str, Any]
    cron: TextOrNull
    at: datetime | None
    timezone: str
    schedule: str = Field(validation_alias="schedule_in_words")
    next_due_at: datetime | None
    window_s: int
    token_budget: int
    revision: int
    published_at: datetime | None
    created_at: datetime


class Review(Reply):
    digest: str
    ceiling: list[review.Allowance] = Field(description="What each run may do unattended.")
    commands: list[dict[str, Any]] = Field(
        description="The plans of the commands that it is known to propose. On a group, `device` is a placeholder."
    )
    devices: list[str] = Field(description="Those that an approval in advance would be given for.")
    standing_allowed: bool
    guided_run: str | None


class Times(Reply):
    times: list[datetime]
    schedule: str


class TaskFilter(BaseModel):
    device: Id | None = None
    group: Id | None = None
    state: Annotated[models.Task.State, BeforeValidator(lowered)] | None = None


class Preview(ApiView):
    @endpoint("Preview a schedule", body=inputs.Preview, reply=Times)
    def post(self, request: Request) -> Response:
        given = self.body(inputs.Preview)
        after = timing.in_utc(given.after, given.timezone) if given.after else now()
        return respond(
            Times(times=timing.next_times(given.cron, given.timezone, after), schedule=timing.in_words(given.cron))
        )


class _TaskView(ApiView):
    def task(self) -> models.Task:
        return access_task(self.actor, self.kwargs["task_id"])

    def without_body(self) -> models.Task:
        task = self.task()
        self.body(Empty)
        return task


class Tasks(ApiView):
    @endpoint("List tasks", query=TaskFilter, reply=Task, lists=True)
    def get(self, request: Request) -> Response:
        rows = visible_tasks(self.actor).filter(**self.query(TaskFilter).model_dump(exclude_none=True))
        return self.page(rows, Task.model_validate, "-created_at")

    @endpoint("Make a task", body=inputs.NewTask, reply=Task, creates=True)
    def post(self, request: Request) -> Response:
        given = self.body(inputs.NewTask)
        made = self.once(given, lambda: editing.create_task(given, actor=self.actor).id)
        return respond(Task.model_validate(access_task(self.actor, made)), 201)


class OneTask(_TaskView):
    @endpoint("Show a task", reply=Task)
    def get(self, request: Request, task_id: str) -> Response:
        return respond(Task.model_validate(self.task()))

    @endpoint("Edit a task", body=inputs.TaskChange, reply=Task)
    def patch(self, request: Request, task_id: str) -> Response:
        return respond(
            Task.model_validate(editing.edit_task(self.task(), self.body(inputs.TaskChange), actor=self.actor))
        )

    @endpoint("Delete a task", reply=None)
    def delete(self, request: Request, task_id: str) -> Response:
        controls.delete_task(self.task(), actor=self.actor)
        return Response(status=204)


class ShowReview(_TaskView):
    @endpoint("Show what publishing would allow", reply=Review)
    def get(self, request: Request, task_id: str) -> Response:
        found = review.review_of(self.task())
        return respond(
            Review(
                digest=found.digest,
                ceiling=found.ceiling,
                commands=[plan.as_json() for plan in found.commands],
                devices=[device.id for device in found.devices],
                standing_allowed=found.standing_allowed,
                guided_run=found.guided_run.id if found.guided_run else None,
            )
        )


class Publish(_TaskView):
    @endpoint("Publish a task", body=inputs.Publication, reply=Task)
    def post(self, request: Request, task_id: str) -> Response:
        return respond(
            Task.model_validate(publishing.publish(self.task(), self.body(inputs.Publication), actor=self.actor))
        )


class Pause(_TaskView):
    @endpoint("Pause a task", reply=Task)
    def post(self, request: Request, task_id: str) -> Response:
        return respond(Task.model_validate(publishing.pause(self.without_body(), actor=self.actor)))


class Resume(_TaskView):
    @endpoint("Resume a task", reply=Task)
    def post(self, request: Request, task_id: str) -> Response:
        return respond(Task.model_validate(publishing.resume(self.without_body(), actor=self.actor)))
