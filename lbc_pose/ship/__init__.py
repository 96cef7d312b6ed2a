"""A ship's mesh, landmarks and viewpoint model."""
