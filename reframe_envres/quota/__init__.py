"""Shares and admission, with no clock and no I/O: the plugin holds, submits and releases."""
