from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor


def keep_first_versions(apps: Apps, schema_editor: BaseDatabaseSchemaEditor) -> None:
    """The audit log knows who added each template."""
    using = schema_editor.connection.alias
    users, events = apps.get_model("accounts", "User"), apps.get_model("audit", "Event")
    for row in apps.get_model("grants", "CommandTemplate").objects.using(using):
        made = events.objects.using(using).filter(org_id=row.org_id, kind="template.created", target_id=row.id)
        author = users.objects.using(using).filter(pk__in=made.values("user_id")).first()
        row.versions.create(number=1, definition=row.definition, author=author, created_at=row.created_at)


class Migration(migrations.Migration):
    dependencies = [("audit", "0002_people_and_sharing"), ("grants", "0002_template_versions")]

    operations = [migrations.RunPython(keep_first_versions, migrations.RunPython.noop)]
