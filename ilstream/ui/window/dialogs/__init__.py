"""Secondary windows: files, saving, help, calibration and progress."""
