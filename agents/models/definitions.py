from django.db import models


class Provider(models.Model):
    name = models.CharField(max_length=100, unique=True)
    base_url = models.CharField("base URL", max_length=2000, help_text="Such as http://127.0.0.1:8080/v1")
    api_key_env = models.CharField(
        "API key variable", max_length=200, blank=True, help_text="Only sayso apply sets it."
    )

    def __str__(self) -> str:
        return self.name


class Model(models.Model):
    name = models.CharField(max_length=100, unique=True)
    provider = models.ForeignKey(Provider, on_delete=models.PROTECT, related_name="+")
    model = models.CharField(max_length=200, help_text="What the provider calls it.")
    context_tokens = models.PositiveIntegerField(null=True, blank=True, help_text="A longer conversation fails.")
    input_price = models.DecimalField(max_digits=12, decimal_places=6, default=0, help_text="Dollars a million tokens.")
    output_price = models.DecimalField(
        max_digits=12, decimal_places=6, default=0, help_text="Dollars a million tokens."
    )

    def __str__(self) -> str:
        return self.name


class Behaviour(models.Model):
    """What makes one version of an assistant differ from another."""

    model = models.ForeignKey(Model, on_delete=models.PROTECT, related_name="+")
    strategy = models.CharField(max_length=20, default="converse")
    instructions = models.TextField(blank=True)
    tools = models.JSONField(default=list, blank=True)
    max_steps = models.PositiveIntegerField(default=40, help_text="How often a run may ask the model for each message.")
    claims_risk = models.BooleanField(default=False, help_text="The model may mark a call as riskier than its tool.")
    version = models.PositiveIntegerField(default=1)

    class Meta:
        abstract = True


class Assistant(Behaviour):
    name = models.CharField(max_length=100, unique=True)
    active = models.BooleanField(default=True, help_text="An inactive assistant starts no new runs.")

    def __str__(self) -> str:
        return self.name


class AssistantVersion(Behaviour):
    """A copy that never changes. A run keeps the one that it started with."""

    assistant = models.ForeignKey(Assistant, on_delete=models.PROTECT, related_name="versions", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["assistant", "version"], name="one_copy_per_version")]

    def __str__(self) -> str:
        return f"{self.assistant} v{self.version}"
