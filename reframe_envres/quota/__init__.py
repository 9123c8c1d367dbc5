"""Shares, admission and the ledger of a shared folder. The plugin holds, submits and releases."""
