"""Writers of results: logs, events, pages, plots, markers and tables."""
