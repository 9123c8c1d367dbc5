"""Every finding about a site, in one pass."""
