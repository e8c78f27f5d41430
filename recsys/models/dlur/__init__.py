"""DLUR, the ranking model."""
