"""The run record: its format, and its file."""

FORMAT = 'reframe-envres run record'
VERSION = 1
