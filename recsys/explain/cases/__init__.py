"""Saved cases and case studies."""
