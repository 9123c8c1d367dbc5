"""ReFrame for the command line: its own loaders and backends, with no trace left and no job."""
