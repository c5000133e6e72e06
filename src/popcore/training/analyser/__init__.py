"""Training of a compiled analyser: character table, lexicon and dependency parser."""
