"""The topics, and our types on them."""
