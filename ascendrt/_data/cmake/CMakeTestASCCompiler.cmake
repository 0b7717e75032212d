# CMake needs this file. `ascendrt cc` checks the system's compiler at each call, and says what is
# wrong with it, so no test program is built.
set(CMAKE_ASC_COMPILER_WORKS TRUE)
