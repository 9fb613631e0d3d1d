"""Alerts that need no model: zones, identities and silence."""
