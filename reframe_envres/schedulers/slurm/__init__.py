"""Slurm. `scheduler.py` puts its parts together."""
