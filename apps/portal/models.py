from django.db import models
from django.utils.timezone import now


class IdempotencyKey(models.Model):
    actor_id = models.CharField(max_length=32)
    key = models.CharField(max_length=64, help_text="A digest of the caller's key.")
    request_digest = models.CharField(max_length=64)
    outcome = models.TextField(help_text="What was made. Encrypted, since it may be a token.")
    created_at = models.DateTimeField(default=now, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["actor_id", "key"], name="one_use_per_key")]
