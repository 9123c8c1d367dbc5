"""What the commands work out. It is pure: `host` brings the facts, and `cli` prints."""
