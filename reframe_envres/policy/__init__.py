"""The site's policy: reading and checking it, and what it says about one job."""
