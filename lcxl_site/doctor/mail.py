"""Signs in at the mail server, and sends nothing."""

import smtplib
import ssl
from collections.abc import Iterator

from django.conf import settings
from django.core.mail.backends.smtp import EmailBackend

from lcxl_site.doctor.findings import PATIENCE_S, Finding, cause, failed, ok, unused, warning
from lcxl_site.proxy import is_local

_SCHEMES = "Port 587 usually takes smtp+tls://, and 465 smtp+ssl://."


def check() -> Iterator[Finding]:
    if not settings.EMAIL_HOST:
        yield unused("LCXL_EMAIL_URL is not set, so no email is sent.")
        return
    server = f"{settings.EMAIL_HOST} port {settings.EMAIL_PORT}"
    try:
        with EmailBackend(timeout=PATIENCE_S):
            pass
    except smtplib.SMTPAuthenticationError:
        yield failed(f"{server} refused the user or password.", "Correct them in LCXL_EMAIL_URL, percent-encoded.")
    except ssl.SSLCertVerificationError as error:
        yield failed(f"{server} is not trusted: {cause(error)}.", "Use the name in its certificate in LCXL_EMAIL_URL.")
    except OSError as error:
        yield failed(f"{server} can't be used: {cause(error)}.", f"Check LCXL_EMAIL_URL and the firewall. {_SCHEMES}")
    else:
        yield ok(f"{server} answers{', and takes the password' if settings.EMAIL_HOST_PASSWORD else ''}.")
    encrypted = settings.EMAIL_USE_TLS or settings.EMAIL_USE_SSL
    if settings.EMAIL_HOST_PASSWORD and not encrypted and not is_local(settings.EMAIL_HOST):
        yield warning("The mail password travels in clear.", _SCHEMES)
    if settings.DEFAULT_FROM_EMAIL.endswith("@localhost"):
        yield warning(
            f"Mail comes from {settings.DEFAULT_FROM_EMAIL}, which most servers refuse.", "Set LCXL_EMAIL_FROM."
        )
