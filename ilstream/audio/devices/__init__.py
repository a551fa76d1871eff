"""Sound devices: PortAudio access, buffering, playback and calibration."""
