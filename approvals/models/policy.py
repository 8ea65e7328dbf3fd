from django.db import models
from django.utils.translation import gettext_lazy as _


class Risk(models.TextChoices):
    LOW = "low", _("Low")
    MEDIUM = "medium", _("Medium")
    HIGH = "high", _("High")


class Then(models.TextChoices):
    ALLOW = "allow"
    REVIEW = "review"
    DENY = "deny"


class Tool(models.Model):
    name = models.CharField(max_length=128, unique=True)
    title = models.CharField(max_length=200, blank=True, help_text="For the queue, such as: Refund {amount} on {order}")
    description = models.TextField(blank=True, help_text="What the model and the reviewer are told.")
    parameters = models.TextField(default='{"type":"object"}', help_text="A JSON Schema for the arguments.")
    risk = models.CharField(max_length=10, choices=Risk, default=Risk.MEDIUM)
    read_only = models.BooleanField(default=False, help_text="It has no effect, so a call may be repeated.")
    repeatable = models.BooleanField(default=False, help_text="The back end honours Idempotency-Key.")
    # How it runs. The gate never looks inside: it only makes a new version when this changes.
    execution = models.JSONField(default=dict)
    version = models.PositiveIntegerField(default=1)
    active = models.BooleanField(default=True, help_text="An inactive tool's calls are refused.")

    def __str__(self) -> str:
        return self.name


class Rule(models.Model):
    name = models.CharField(max_length=100, unique=True)
    when = models.TextField(help_text='A CEL expression, such as: tool == "refund" && args.amount &lt;= 20')
    then = models.CharField(max_length=10, choices=Then, help_text="Deny beats review, and review beats allow.")
    version = models.PositiveIntegerField(default=1)
    active = models.BooleanField(default=True)

    def __str__(self) -> str:
        return self.name
