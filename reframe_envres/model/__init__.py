"""Plain values: a job, what it is allocated, its resolution, and the findings about it."""
