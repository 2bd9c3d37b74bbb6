"""Where lists come from: logged snapshots, built-in baselines, or a user's function."""
