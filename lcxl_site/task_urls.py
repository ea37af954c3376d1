"""Routes of the pages about tasks and runs."""

from django.urls import include, path

from apps.portal import converters  # noqa: F401
from apps.runs.views import detail as run
from apps.runs.views import history, reviewing
from apps.schedules.views import detail as task
from apps.schedules.views import forms, listing

of_org = [
    path("", listing.tasks, name="tasks"),
    path("runs/", history.runs, name="runs"),
    path("new/", forms.new, name="new-task"),
    path("times/", forms.times, name="task-times"),
    path("fields/", forms.template_fields, name="task-fields"),
]
of_task = [
    path("", task.detail, name="task"),
    path("edit/", forms.edit, name="edit-task"),
    path("review/", reviewing.review, name="review-task"),
    path("publish/", reviewing.publish, name="publish-task"),
    path("pause/", task.pause, name="pause-task"),
    path("resume/", task.resume, name="resume-task"),
    path("delete/", task.delete, name="delete-task"),
    path("run/", task.run_now, name="run-task"),
    path("guided-runs/", task.prepare_guided_run, name="prepare-guided-run"),
    path("runs/<id:run_id>/", run.detail, name="task-run"),
]
of_run = [
    path("start/", run.start, name="start-run"),
    path("cancel/", run.cancel, name="cancel-run"),
    path("ask/", run.ask_again, name="ask-about-run"),
    path("reconcile/", run.reconcile, name="reconcile-run"),
]

urlpatterns = [
    path("orgs/<id:org_id>/tasks/", include(of_org)),
    path("tasks/<id:task_id>/", include(of_task)),
    path("runs/<id:run_id>/", include(of_run)),
]
