"""The content of each page. No view imports another."""
