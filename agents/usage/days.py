"""Keeps the daily sums. Each function runs inside the action that it counts."""

from datetime import UTC, date, datetime

from django.utils import timezone

from agents.models import Step, UsageDay
from agents.usage import histograms


def day_of(moment: datetime | None = None) -> date:
    return (moment or timezone.now()).astimezone(UTC).date()


def count_step(step: Step, assistant: str) -> None:
    row = _row(day_of(step.created_at), assistant, step.author)
    add_step(row, step)
    row.save()


def add_step(row: UsageDay, step: Step) -> None:
    row.calls += 1
    row.failures += step.kind == Step.Kind.FAILURE
    row.estimated += step.is_estimated
    for name in ("input_tokens", "cached_tokens", "output_tokens", "cost_picodollars"):
        setattr(row, name, getattr(row, name) + (getattr(step, name) or 0))
    if step.kind != Step.Kind.FAILURE:  # a quick refusal would make a model look fast
        for name, time in (("first_token_times", step.first_token_ms), ("latencies", step.latency_ms)):
            if time is not None:
                setattr(row, name, histograms.stored(histograms.loaded(getattr(row, name)) + histograms.of_one(time)))


def count_action(assistant: str) -> None:
    row = _row(day_of(), assistant, "")
    row.actions += 1
    row.save()


def _row(day: date, assistant: str, model: str) -> UsageDay:
    key = {"day": day, "assistant": assistant, "model": model}
    return next(iter(UsageDay.objects.filter(**key)), None) or UsageDay(**key)
