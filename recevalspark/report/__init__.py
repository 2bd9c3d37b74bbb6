"""Published tables in, one HTML file out."""
