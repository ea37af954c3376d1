from django.http import HttpResponse

from apps.connections import lifecycle
from apps.connections.models import Connection
from apps.portal.pages import PageRequest, page, stay


@page("POST")
def close(request: PageRequest, connection: Connection) -> HttpResponse:
    lifecycle.close(connection, actor=request.actor)
    return stay(request, "device", connection.device_id)
