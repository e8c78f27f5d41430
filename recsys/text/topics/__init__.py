"""The LDA topic model."""
