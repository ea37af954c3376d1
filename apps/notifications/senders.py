"""Handing one message to a mail server or a webhook."""

import base64
import hmac
import smtplib
import threading
import time

import httpx2
from cryptography.fernet import InvalidToken
from django.conf import settings
from django.core.mail import EmailMessage

from apps.core import keys, outbound
from apps.notifications.messages import Message
from apps.notifications.models import Channel
from edge_agent.protocol import RELEASE
from edge_agent.protocol.base import canonical

TIMEOUT_S = 10
SECRET_PREFIX = "whsec_"
NO_MAIL_SERVER = "This Manager has no mail server. Its operator can set LCXL_EMAIL_URL."


class NotDelivered(Exception):
    """In the Manager's own words. A server's answer is never repeated, since a tenant chooses the server."""


def send(message_id: str, message: Message, address: str, channel: Channel | None) -> None:
    if channel and channel.kind == Channel.Kind.WEBHOOK:
        _post(message_id, message, channel)
    else:
        _mail(message_id, message, address)


def _mail(message_id: str, message: Message, address: str) -> None:
    body = f"{message.title}\n\n{message.detail}\n\n{message.url}\n\nLCXL Manager, for {message.org.name}\n"
    send_mail(message_id, message.title, body, address)


def send_mail(message_id: str, subject: str, body: str, address: str) -> None:
    if not settings.EMAIL_HOST:
        raise NotDelivered(NO_MAIL_SERVER)
    headers = {"Message-ID": f"<{message_id}@lcxl.invalid>", "Auto-Submitted": "auto-generated"}
    try:
        EmailMessage(f"[LCXL] {subject}", body, to=[address], headers=headers).send()
    except smtplib.SMTPAuthenticationError:
        raise NotDelivered("The mail server refused the user name or password in LCXL_EMAIL_URL.") from None
    except smtplib.SMTPRecipientsRefused:
        raise NotDelivered("The mail server refused this address.") from None
    except smtplib.SMTPResponseException as error:
        raise NotDelivered(f"The mail server refused the message with code {error.smtp_code}.") from None
    except OSError:
        raise NotDelivered("The mail server could not be reached, or its TLS failed. Check LCXL_EMAIL_URL.") from None


def _post(message_id: str, message: Message, channel: Channel) -> None:
    """Signed as the Standard Webhooks specification says, so that its libraries can verify it."""
    body, timestamp = canonical(message.as_json()), str(int(time.time()))
    try:
        url, secret = keys.decrypt(channel.encrypted_url), keys.decrypt(channel.encrypted_secret)
    except InvalidToken:
        raise NotDelivered("The Manager's encryption key has changed. Remove this webhook and add it again.") from None
    key = base64.b64decode(secret.removeprefix(SECRET_PREFIX))
    signature = hmac.digest(key, f"{message_id}.{timestamp}.".encode() + body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "User-Agent": f"lcxl-manager/{RELEASE}",
        "webhook-id": message_id,
        "webhook-timestamp": timestamp,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    too_slow = threading.Event()  # A time-out for each read would let a server that drips its answer hold a worker.
    timer = threading.Timer(TIMEOUT_S, too_slow.set)
    timer.start()
    try:
        with (
            outbound.client(
                allow_private=settings.ALLOW_PRIVATE_ENDPOINTS, timeout=TIMEOUT_S, abandoned=too_slow
            ) as http,
            http.stream("POST", url, content=body, headers=headers) as response,
        ):
            status = response.status_code
    except outbound.AddressRefused as refusal:
        raise NotDelivered(str(refusal)) from None
    except (httpx2.HTTPError, httpx2.InvalidURL, outbound.ResponseTooLarge) as error:
        slow = too_slow.is_set() or isinstance(error, httpx2.TimeoutException)
        if slow:
            raise NotDelivered(f"The webhook did not answer within {TIMEOUT_S} s.") from None
        raise NotDelivered("The webhook could not be reached, or its TLS failed.") from None
    finally:
        timer.cancel()
    if not 200 <= status < 300:
        redirect = " Redirects are not followed." if 300 <= status < 400 else ""
        raise NotDelivered(f"The webhook answered with HTTP {status}.{redirect}")
