# Declarations of the C++ core: a file for each of its folders.
