# The C++ tests. The target native_tests builds them, and ctest runs them.
set(ASCENDRT_TEST_LAUNCHER "" CACHE STRING "A command that each test is run under")
set(CMAKE_INSTALL_RPATH ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_compile_options(-O1)
add_custom_target(native_tests)

function(add_native_test name library)
  cmake_parse_arguments(PARSE_ARGV 2 test "" "" "SOURCES;ARGUMENTS")
  add_executable(${name} ${test_SOURCES})
  target_link_libraries(${name} PRIVATE ${library})
  # The core opens the host library when it runs.
  add_dependencies(native_tests ${name} ascendrt_host)
  add_test(NAME ${name} COMMAND ${ASCENDRT_TEST_LAUNCHER} $<TARGET_FILE:${name}> ${test_ARGUMENTS})
  set_tests_properties(${name} PROPERTIES
                       TIMEOUT 900 ENVIRONMENT "ASCENDRT_BACKEND=host;TSAN_OPTIONS=halt_on_error=1")
endfunction()

file(GLOB host_sources CONFIGURE_DEPENDS host_*.cpp)
add_native_test(host_test ascendrt_host SOURCES ${host_sources})

add_library(stress_kernels MODULE stress_kernels.cpp)
target_link_libraries(stress_kernels PRIVATE ascendrt_host)
add_native_test(core_stress ascendrt_core SOURCES core_stress.cpp
                ARGUMENTS $<TARGET_FILE:stress_kernels>)
add_dependencies(core_stress stress_kernels)

add_native_test(allocator_invariants ascendrt_core SOURCES allocator_invariants.cpp)
