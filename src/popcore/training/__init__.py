"""Training of analysers and count models."""
