"""Routes for the portal's languages. Both are public, since the sign-in page needs them."""

from django.urls import path
from django.views.decorators.http import require_POST
from django.views.i18n import set_language

from apps.portal import language

urlpatterns = [
    path("language/", require_POST(set_language), name="set-language"),
    path("language/catalog.js", language.script_catalog, name="script-catalog"),
]
