from django.db import models


class Leftover(models.Model):
    """What an erasure still has to clear. It commits with the erasure, so a crash only delays that."""

    class Kind(models.TextChoices):
        """In the order in which they are cleared."""

        FOLDER = "folder"
        WORDS = "words"  # in the search index and the outbox
        CHARGES = "charges"
        JOURNAL = "journal"

    kind = models.CharField(max_length=10, choices=Kind)
    tree = models.UUIDField(null=True, help_text="Whose folder it is.")
    due_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"Leftover {self.pk}"
