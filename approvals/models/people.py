from typing import ClassVar, Self

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.db import models
from django.db.models.functions import Lower
from django.utils import timezone


class Role(models.TextChoices):
    """None implies another."""

    ADMIN = "admin"
    REVIEWER = "reviewer"
    REQUESTER = "requester"
    AUDITOR = "auditor"


class Group(models.Model):
    name = models.CharField(max_length=100, unique=True)

    def __str__(self) -> str:
        return self.name


class User(AbstractBaseUser):
    username = models.CharField(max_length=150, unique=True, help_text="It can never change: the audit log names it.")
    is_active = models.BooleanField("active", default=True, help_text="An inactive user can do nothing.")
    is_admin = models.BooleanField("admin", default=False, help_text="Changes users, tools, assistants and rules.")
    is_reviewer = models.BooleanField("reviewer", default=False, help_text="Decides requests.")
    is_requester = models.BooleanField("requester", default=False, help_text="Files requests and starts runs.")
    is_auditor = models.BooleanField("auditor", default=False, help_text="Reads every request and run.")
    groups = models.ManyToManyField(Group, related_name="members", blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    USERNAME_FIELD = "username"
    objects: ClassVar[BaseUserManager[Self]] = BaseUserManager()

    class Meta:
        constraints = [models.UniqueConstraint(Lower("username"), name="username_ignores_case")]

    def has_role(self, role: Role) -> bool:
        return self.is_active and bool(getattr(self, f"is_{role}"))

    @property
    def roles(self) -> list[str]:
        return [role for role in Role.values if getattr(self, f"is_{role}")]

    # What Django's admin asks of a user.

    @property
    def is_staff(self) -> bool:
        return self.has_role(Role.ADMIN)

    def has_perm(self, perm: str, obj: object = None) -> bool:
        return self.is_staff

    def has_module_perms(self, app_label: str) -> bool:
        return self.is_staff


class Token(models.Model):
    user = models.ForeignKey(User, on_delete=models.PROTECT, related_name="tokens")
    digest = models.CharField(max_length=64, unique=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"Token {self.pk}"


class SignInLink(models.Model):
    """Signs its user in once. A link without a user creates the first one."""

    user = models.ForeignKey(User, on_delete=models.PROTECT, null=True, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()
    used_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"Sign-in link {self.pk}"
