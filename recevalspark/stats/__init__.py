"""Intervals and tests from sufficient statistics. Knows nothing of Spark."""
