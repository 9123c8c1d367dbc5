"""PBS and Torque. `scheduler.py` puts their parts together."""
