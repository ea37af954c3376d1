import os

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "lcxl_site.settings")
_pages = get_asgi_application()

from channels.routing import ProtocolTypeRouter  # noqa: E402

from apps.signaling.routing import sockets  # noqa: E402

application = ProtocolTypeRouter({"http": _pages, "websocket": sockets})
