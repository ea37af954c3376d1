"""Sums up the model calls that were made before usage was counted. The audit log has each, with its token counts."""

from collections import Counter, defaultdict
from datetime import UTC
from typing import Any

from django.db import migrations

KINDS = ("fresh_input", "cache_read", "cache_write", "output")
MAY_HAVE_RUN = ("ok", "cancelled", "timeout", "bad_reply")


def sum_up(apps: Any, schema_editor: Any) -> None:
    alias = schema_editor.connection.alias
    orgs, users = (
        set(apps.get_model("accounts", name).objects.using(alias).values_list("pk", flat=True))
        for name in ("Organization", "User")
    )
    calls = apps.get_model("audit", "Event").objects.using(alias).filter(kind="model.called")
    sums: dict[tuple[Any, ...], Counter[str]] = defaultdict(Counter)
    for org, user, at, details in calls.values_list("org_id", "user_id", "at", "details").iterator():
        if org in orgs and user in users and details.get("outcome") in MAY_HAVE_RUN:
            sums[org, at.astimezone(UTC).date(), user, details.get("model", "")].update(
                {kind: details.get(f"{kind}_tokens", 0) for kind in KINDS},
                calls=1,
                calls_without_input=int("fresh_input_tokens" not in details),
                calls_without_output=int("output_tokens" not in details),
            )
    usage = apps.get_model("assistant", "DailyUsage")
    rows = [
        usage(org_id=org, day=day, user_id=user, model=model, **counts)
        for (org, day, user, model), counts in sums.items()
    ]
    usage.objects.using(alias).bulk_create(rows, batch_size=500)


def forget(apps: Any, schema_editor: Any) -> None:
    apps.get_model("assistant", "DailyUsage").objects.using(schema_editor.connection.alias).all().delete()


class Migration(migrations.Migration):
    dependencies = [("assistant", "0003_usage_and_budgets"), ("audit", "0002_people_and_sharing")]

    operations = [migrations.RunPython(sum_up, forget)]
