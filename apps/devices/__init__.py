"""Enrolment, ownership, presence and readiness."""
