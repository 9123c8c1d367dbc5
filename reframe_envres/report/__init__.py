"""Show a run record: what was requested, enforced and used."""
