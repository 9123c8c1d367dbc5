"""Everything about jobs that have ended: the run record, verdicts and advice."""
