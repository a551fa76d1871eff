"""Models of the cochlea, the cortex and the auditory nerve, as streaming signal processors."""
