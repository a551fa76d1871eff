"""Pretrained models: from the front end's blocks to named outputs."""
