"""The speech, noise and rooms that models are trained and evaluated on."""
