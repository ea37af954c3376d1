"""Routes of organizations, their members and their API tokens."""

from django.urls import URLPattern, include, path

from apps.accounts import api
from apps.accounts.views import organizations, tokens
from apps.portal import converters  # noqa: F401

v1: list[URLPattern] = [
    path("me/", api.Me.as_view()),
    path("orgs/", api.Organizations.as_view()),
    path("orgs/<id:org_id>/api-tokens/", api.ApiTokens.as_view()),
    path("orgs/<id:org_id>/api-tokens/<id:token_id>/revoke/", api.RevokeApiToken.as_view()),
]
pages: list[URLPattern] = [
    path("setup/<str:token>/", organizations.set_up, name="set-up"),
    path("orgs/<id:org_id>/choose/", organizations.choose, name="choose-org"),
    path("orgs/<id:org_id>/settings/api-tokens/", tokens.api_tokens, name="api-tokens"),
    path(
        "orgs/<id:org_id>/settings/api-tokens/<id:token_id>/revoke/", tokens.revoke_api_token, name="revoke-api-token"
    ),
]

urlpatterns = [path("api/v1/", include(v1)), *pages]
