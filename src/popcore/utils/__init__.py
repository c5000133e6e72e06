"""Infrastructure that is not specific to scoring."""
