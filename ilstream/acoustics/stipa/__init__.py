"""STIPA, the direct method of IEC 60268-16: its signal, its detector and its streaming analyser."""
