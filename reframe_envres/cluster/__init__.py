"""The only code that asks a scheduler, or this machine, about jobs and nodes."""
