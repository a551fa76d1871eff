"""The attributes that `Result` inherits, and those that make up its summary."""
