"""Where django-allauth's second factors meet this product."""

from allauth.mfa.adapter import DefaultMFAAdapter

from apps.core import keys


class FactorAdapter(DefaultMFAAdapter):  # type: ignore[misc]
    def encrypt(self, text: str) -> str:
        return keys.encrypt(text)

    def decrypt(self, encrypted_text: str) -> str:
        return keys.decrypt(encrypted_text)
