from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("actions", "0001_initial")]

    operations = [
        migrations.AddField(
            model_name="action",
            name="suggested_at",
            field=models.DateTimeField(help_text="Set where a person proposed what a model had written.", null=True),
        ),
        migrations.AddField(
            model_name="action",
            name="suggested_by_model",
            field=models.CharField(default="", max_length=200),
        ),
    ]
