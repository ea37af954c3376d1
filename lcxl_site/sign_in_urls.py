"""Routes for signing in."""

from allauth.account import views as allauth
from django.urls import URLPattern, include, path

from apps.portal import converters  # noqa: F401

v1: list[URLPattern] = []
pages: list[URLPattern] = [
    path("accounts/login/", allauth.login, name="account_login"),
    path("accounts/logout/", allauth.logout, name="account_logout"),
    path("accounts/password/change/", allauth.password_change, name="account_change_password"),
    path("accounts/inactive/", allauth.account_inactive, name="account_inactive"),
]

urlpatterns = [path("api/v1/", include(v1)), *pages]
