from django.apps.registry import Apps
from django.db import migrations


def name_the_founder(apps: Apps, schema_editor: object) -> None:
    """The earliest owner of the earliest organization: as a rule, the person who used the set-up link."""
    first = apps.get_model("accounts", "Organization").objects.order_by("created_at").first()
    owners = apps.get_model("accounts", "Membership").objects.filter(org=first, role="owner", user__is_active=True)
    if founder := owners.order_by("created_at").first():
        apps.get_model("accounts", "User").objects.filter(pk=founder.user_id).update(is_operator=True)


class Migration(migrations.Migration):
    dependencies = [("accounts", "0003_invitations_and_quotas")]

    operations = [migrations.RunPython(name_the_founder, migrations.RunPython.noop)]
