"""The stages that recognise the STIPA test signal and then measure it."""
