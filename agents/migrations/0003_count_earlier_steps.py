"""Adds the steps that are already stored to the daily sums."""

from datetime import UTC
from typing import Any

from django.db import migrations
from django.db.models import Count, Sum
from django.db.models.functions import TruncDate

_SUMS = ("input_tokens", "output_tokens", "cost_picodollars")


def _count(apps: Any, editor: Any) -> None:
    replies = apps.get_model("agents", "Step").objects.filter(kind="reply").order_by()
    days = replies.values_list(TruncDate("created_at", tzinfo=UTC), "run__definition__assistant__name", "author")
    for day, assistant, model, calls, *sums in days.annotate(Count("id"), *map(Sum, _SUMS)):
        counts = {name: count or 0 for name, count in zip(_SUMS, sums, strict=True)}
        apps.get_model("agents", "UsageDay").objects.create(
            day=day, assistant=assistant, model=model, calls=calls, **counts
        )


class Migration(migrations.Migration):
    dependencies = [("agents", "0002_providers_and_usage")]
    operations = [migrations.RunPython(_count)]
