"""Apart from the migration that fills the column: PostgreSQL can't alter a table that has checks still to make."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("agents", "0006_strategies")]

    operations = [
        migrations.AlterField(
            model_name="run",
            name="tree",
            field=models.UUIDField(help_text="The run at the top, which is the one that somebody started."),
        )
    ]
