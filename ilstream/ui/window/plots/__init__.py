"""Plots against time, built on pyqtgraph."""
