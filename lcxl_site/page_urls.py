from allauth.account import views as allauth
from django.urls import path

from apps.accounts import views as accounts
from apps.devices.views import listing
from apps.portal import converters  # noqa: F401

urlpatterns = [
    path("", listing.home, name="home"),
    path("setup/<str:token>/", accounts.set_up, name="set-up"),
    path("accounts/login/", allauth.login, name="account_login"),
    path("accounts/logout/", allauth.logout, name="account_logout"),
    path("accounts/password/change/", allauth.password_change, name="account_change_password"),
    path("accounts/inactive/", allauth.account_inactive, name="account_inactive"),
    path("orgs/<id:org_id>/choose/", accounts.choose, name="choose-org"),
    path("orgs/<id:org_id>/devices/", listing.devices, name="devices"),
]
