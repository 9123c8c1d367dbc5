"""Everything that follows or stops a job while it waits or runs."""
