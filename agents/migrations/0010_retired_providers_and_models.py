from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0009_erasure"),
    ]

    operations = [
        migrations.AddField(
            model_name="model",
            name="active",
            field=models.BooleanField(
                default=True, help_text="Untick it to retire the model, once no assistant names it."
            ),
        ),
        migrations.AddField(
            model_name="provider",
            name="active",
            field=models.BooleanField(default=True, help_text="Untick it to retire the provider, after its models."),
        ),
    ]
