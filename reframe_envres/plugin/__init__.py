"""Only the modules in this folder import ReFrame."""
