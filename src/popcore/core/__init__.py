"""The compiled scoring loop. It knows no files, feature names, languages or warnings."""
