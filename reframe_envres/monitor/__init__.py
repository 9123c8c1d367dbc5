"""These modules follow a job while it waits or runs, and may stop it."""
