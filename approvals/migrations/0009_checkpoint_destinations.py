from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0008_audit_indexes"),
    ]

    operations = [
        migrations.AddField(
            model_name="destination",
            name="checkpoints",
            field=models.BooleanField(
                default=False, help_text="It gets the audit log's signed checkpoints, and has no user or group."
            ),
        ),
        migrations.AddField(
            model_name="destination",
            name="folder",
            field=models.TextField(blank=True, help_text="For checkpoints. Only sayso apply sets it."),
        ),
        migrations.AlterField(
            model_name="delivery",
            name="kind",
            field=models.CharField(
                choices=[
                    ("requests", "Requests"),
                    ("event", "Event"),
                    ("invitation", "Invitation"),
                    ("reset", "Password reset"),
                    ("test", "Test"),
                    ("checkpoint", "Checkpoint"),
                ],
                max_length=10,
            ),
        ),
    ]
