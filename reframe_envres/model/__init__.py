"""These modules have the plain values: a job, its allocation, its resolution and its findings."""
