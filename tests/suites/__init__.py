"""Tests, site files and programs that our tests give to ReFrame. See support/suites.py."""
