# CMake runs this once for a build tree, and afterwards reads the file that it writes.
configure_file("${CMAKE_CURRENT_LIST_DIR}/CMakeASCCompiler.cmake.in"
               "${CMAKE_PLATFORM_INFO_DIR}/CMakeASCCompiler.cmake" @ONLY)
set(CMAKE_ASC_COMPILER "${ASCENDRT_COMMAND}")
set(CMAKE_ASC_COMPILER_ENV_VAR ASCENDRT_COMMAND)
