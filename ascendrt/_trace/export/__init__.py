"""Writes a recording as a Chrome trace, an HTML report or an msMemScope table."""
