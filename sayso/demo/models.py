from decimal import Decimal

from django.db import models


class Order(models.Model):
    id = models.CharField(primary_key=True, max_length=10)
    customer = models.CharField(max_length=100)
    email = models.EmailField()
    item = models.CharField(max_length=100)
    total = models.DecimalField(max_digits=8, decimal_places=2)
    refunded = models.DecimalField(max_digits=8, decimal_places=2, default=Decimal("0.00"))

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.id


class Email(models.Model):
    """The demo sends no mail: it keeps it here."""

    to = models.EmailField()
    subject = models.TextField()
    body = models.TextField()
    sent_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return self.subject
