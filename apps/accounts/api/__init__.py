"""REST routes about people and their organizations."""

from apps.portal.api import Reply


class IssuedToken(Reply):
    id: str
    token: str
