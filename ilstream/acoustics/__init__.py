"""Standard acoustic measures: STI, SII, impulse responses and sound levels."""
