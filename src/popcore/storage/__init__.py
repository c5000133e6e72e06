"""The file that holds a model or an analyser."""
