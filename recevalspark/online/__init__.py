"""Assignment as Spark columns, and the analysis of A/B tests and interleaving."""
