"""Protocols that cut a log into folds."""
