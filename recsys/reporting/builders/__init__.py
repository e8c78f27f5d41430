"""Builders of Documents, which the export writers render."""
