"""The generator, and the runners for lint, packaging and sanitizers. Not installed."""
