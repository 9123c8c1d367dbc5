"""Merged and checked scheduler directives for ReFrame. Call `enable()` in a site file."""

__all__ = ['enable']


def enable() -> None:
    """Switch the plugin on for this ReFrame process, unless `REFRAME_ENVRES=off`."""
    from .host.activation import activate  # importing the package leaves ReFrame alone

    activate()
