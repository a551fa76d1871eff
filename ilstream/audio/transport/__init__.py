"""Network transports: the bytes at a URL, each once, and how the transfer ended."""
