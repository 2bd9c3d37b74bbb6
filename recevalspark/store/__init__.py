"""The published tables: their schemas, how they are replaced, and how they are read back."""
