"""Tests, site files and programs that several test files use. See support/suites.py."""
