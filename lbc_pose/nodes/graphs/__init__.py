"""Which nodes run together, and what starts them."""
