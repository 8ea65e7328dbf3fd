from django.db import migrations, models

from approvals.migrations._triggers import keeping_triggers


class Migration(migrations.Migration):
    dependencies = [("approvals", "0009_checkpoint_destinations")]

    operations = keeping_triggers(
        migrations.AddField(
            model_name="request",
            name="erased_at",
            field=models.DateTimeField(help_text="See `approvals.actions.erase`.", null=True),
        ),
        migrations.AddIndex(
            model_name="request",
            index=models.Index(fields=["erased_at", "executor", "ended_at"], name="requests_to_erase"),
        ),
    )
