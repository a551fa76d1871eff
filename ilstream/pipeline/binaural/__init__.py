"""The stages for a recording of two ears."""
