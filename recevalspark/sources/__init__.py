"""Paths and tables in, frames with the standard columns out."""
