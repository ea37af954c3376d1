"""Who is asking, for limits on those who have not signed in."""

import contextlib
import ipaddress

from allauth.account.adapter import get_adapter
from django.http import HttpRequest


def caller(request: HttpRequest) -> str:
    """Its network address. One IPv6 customer has a whole /64 to try from."""
    address: str = get_adapter(request).get_client_ip(request)
    with contextlib.suppress(ValueError):
        six = ipaddress.IPv6Address(address)
        return str(six.ipv4_mapped or ipaddress.IPv6Network((int(six), 64), strict=False))
    return address
