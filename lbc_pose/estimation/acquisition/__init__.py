"""From the networks' landmarks to rough poses, with no starting guess."""
