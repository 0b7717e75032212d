"""Operations: kernels with tiling functions, and the context that they share."""
