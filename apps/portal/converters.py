"""Importing this module lets routes say `<id:name>`."""

from django.urls import converters, register_converter

from apps.core.ids import ID_PATTERN


class IdConverter(converters.StringConverter):
    regex = ID_PATTERN


register_converter(IdConverter, "id")
