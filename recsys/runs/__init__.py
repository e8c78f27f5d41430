"""Run directories: the manifest, the stages, and a run loaded for inference."""
