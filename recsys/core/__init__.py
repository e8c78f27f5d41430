"""Errors, configuration, devices, paths and I/O. It imports no other package of `recsys`."""
