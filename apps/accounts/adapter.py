"""Where django-allauth's sign-in meets this product."""

from typing import Any

from allauth.account.adapter import DefaultAccountAdapter
from django.db import transaction
from django.http import HttpRequest

from apps.accounts.models import User
from apps.accounts.passwords import record_everywhere
from apps.audit.kinds import Kind


class AccountAdapter(DefaultAccountAdapter):  # type: ignore[misc]
    def is_open_for_signup(self, request: HttpRequest) -> bool:
        return False

    def add_message(
        self, request: HttpRequest, level: int, template: str | None = None, *rest: Any, **more: Any
    ) -> None:
        if template not in ("account/messages/logged_in.txt", "account/messages/logged_out.txt"):
            super().add_message(request, level, template, *rest, **more)

    def login(self, request: HttpRequest, user: User) -> None:
        super().login(request, user)
        record_everywhere(Kind.SIGNED_IN, user, address=self.get_client_ip(request))

    def logout(self, request: HttpRequest) -> None:
        if isinstance(request.user, User):
            record_everywhere(Kind.SIGNED_OUT, request.user)
        super().logout(request)

    def set_password(self, user: User, password: str) -> None:
        user.set_password(password)  # Hashing is slow, so it comes before the lock.
        with transaction.atomic():
            record_everywhere(Kind.PASSWORD_CHANGED, user)
            user.save(update_fields=["password"])
