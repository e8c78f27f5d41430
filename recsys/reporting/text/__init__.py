"""Sentences and labels that the pages and the exports share."""
