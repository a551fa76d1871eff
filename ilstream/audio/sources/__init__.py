"""Real-time audio sources: microphones, streams and replayed recordings."""
