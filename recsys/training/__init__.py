"""The training loop, and the pipeline that builds a run's stages."""
