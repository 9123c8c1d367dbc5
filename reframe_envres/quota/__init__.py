"""Decide when a job fits its quota. The plugin holds it until then, and submits it."""
