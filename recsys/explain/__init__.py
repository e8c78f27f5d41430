"""Explanations, built on masked scoring."""
