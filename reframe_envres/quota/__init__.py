"""Shares and admission. There is no clock and no I/O here: the host holds, submits and releases."""
