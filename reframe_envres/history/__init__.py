"""Follow running jobs, keep the record of a run, and judge it."""
