"""Baselines that encode the user's and the item's reviews in two towers."""
