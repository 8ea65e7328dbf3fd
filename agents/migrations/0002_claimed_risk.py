from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("agents", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="assistant",
            name="claims_risk",
            field=models.BooleanField(default=False, help_text="The model may mark a call as riskier than its tool."),
        ),
        migrations.AddField(
            model_name="assistantversion",
            name="claims_risk",
            field=models.BooleanField(default=False, help_text="The model may mark a call as riskier than its tool."),
        ),
    ]
