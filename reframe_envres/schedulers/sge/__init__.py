"""Merge the headers of Grid Engine. We ask it nothing about its jobs or its hosts."""
