"""Ranking, catalogue and pointwise metrics, and the plans that compute them."""
