"""The meter's per-block stages, and the readings that they produce."""
