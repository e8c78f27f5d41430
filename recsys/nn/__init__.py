"""Neural layers that take tensors only."""
