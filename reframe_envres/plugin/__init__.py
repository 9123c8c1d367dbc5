"""The only code that imports ReFrame."""
