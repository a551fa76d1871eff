"""Every sentence that a user reads in a view or a report."""
