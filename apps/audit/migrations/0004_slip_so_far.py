"""Measures how far the times of the events so far stray from the order of their chain."""

from typing import Any

from django.db import migrations


def measure(apps: Any, schema_editor: Any) -> None:
    alias = schema_editor.connection.alias
    events = apps.get_model("audit", "Event").objects.using(alias).order_by("sequence")
    for chain in apps.get_model("audit", "Chain").objects.using(alias).all():
        for at in events.filter(org_id=chain.pk).values_list("at", flat=True).iterator():
            chain.latest_s = max(chain.latest_s, int(at.timestamp()))
            chain.slip_s = max(chain.slip_s, chain.latest_s - int(at.timestamp()))
        chain.save(update_fields=["latest_s", "slip_s"])


class Migration(migrations.Migration):
    dependencies = [("audit", "0003_explorer")]

    operations = [migrations.RunPython(measure, migrations.RunPython.noop)]
