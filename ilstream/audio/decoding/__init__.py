"""From the bytes of a file, a pipe or a transport to samples at their true times."""
