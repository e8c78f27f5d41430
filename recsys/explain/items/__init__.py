"""Sentence effects and themes over all the reviews of one item."""
