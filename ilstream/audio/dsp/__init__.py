"""Sample conversion, repair and resampling."""
