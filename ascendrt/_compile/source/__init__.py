"""The reader: it finds kernels and their parameters in preprocessed source."""
