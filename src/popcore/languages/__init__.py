"""The rules of each language. `registry.get_language` returns them for a language code."""
