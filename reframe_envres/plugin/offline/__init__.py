"""The commands use ReFrame's own loaders and backends here.

They submit no job and leave no trace.
"""
