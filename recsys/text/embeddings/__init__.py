"""Word vectors fitted on a run's training text."""
