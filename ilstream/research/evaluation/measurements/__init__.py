"""The scorecard's sections, and the faults that they apply."""
