"""Read and check the site's policy, and tell what it says about one job."""
