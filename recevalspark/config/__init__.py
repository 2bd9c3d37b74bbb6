"""The TOML file, as validated models."""
