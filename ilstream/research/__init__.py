"""Training, evidence and the papers' experiments. Never imported at run time."""
