"""The table of misuses, and the runner that holds a runtime library to it."""
