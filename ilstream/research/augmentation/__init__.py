"""Random sounds, voices, rooms and faults, for training and for evaluation."""
