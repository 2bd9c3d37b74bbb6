"""A seeded world with known truth, for the demo, the benchmarks and the tests."""
