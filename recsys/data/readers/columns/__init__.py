"""Mapping a table's columns to fields, by name and by content."""
