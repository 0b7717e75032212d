# The native libraries. setup.py builds this project, and copies two of its folders into the
# Python package: `package`, which has the libraries, and `generated/package`.
cmake_minimum_required(VERSION 3.25)
project(ascendrt LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/package/lib)
# The libraries are copied as they are built, so they must name no folder of this machine.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
set(ASCENDRT_OPTIMIZE -O2 CACHE STRING "The optimisation flag of the libraries")

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
cmake_path(GET PROJECT_SOURCE_DIR PARENT_PATH root)
set(generated ${PROJECT_BINARY_DIR}/generated)
file(GLOB_RECURSE generator_inputs CONFIGURE_DEPENDS
     abi/table/*.json abi/kernel_abi.h ascendc/*.txt ${root}/tools/generate/*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${generator_inputs})
# The generator links to these, so it has to run again only when the list changes.
file(GLOB_RECURSE linked_headers CONFIGURE_DEPENDS include/* ascendc/*.h)
execute_process(COMMAND ${Python_EXECUTABLE} -m tools.generate ${generated}
                WORKING_DIRECTORY ${root} COMMAND_ERROR_IS_FATAL ANY)

include_directories(. ${generated} ${generated}/package/include)
add_compile_options(${ASCENDRT_OPTIMIZE} -Wall -Wextra -pthread -fno-plt
                    -fno-semantic-interposition)
add_link_options(-pthread)
link_libraries(${CMAKE_DL_LIBS})

# A library of every source under `folder`, which exports what the folder's exports.map names.
# It is never unloaded, since its threads and handlers outlive any dlclose.
function(add_folder_library name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  set(exports ${PROJECT_SOURCE_DIR}/${folder}/exports.map)
  add_library(${name} SHARED ${sources})
  target_link_options(${name} PRIVATE
                      LINKER:-z,nodelete,-Bsymbolic-functions,--version-script=${exports})
  set_target_properties(${name} PROPERTIES LINK_DEPENDS ${exports})
endfunction()

# The core has no run path: its search for CANN would find our own files of those names.
add_folder_library(ascendrt_core core)
target_include_directories(ascendrt_core PUBLIC core)

add_folder_library(ascendrt_host host)

add_folder_library(ascendrt_preload preload)
target_link_libraries(ascendrt_preload PRIVATE ascendrt_core)
set_target_properties(ascendrt_preload PROPERTIES INSTALL_RPATH $ORIGIN)

# A compiler cache gains more without precompiled headers, which differ between checkouts.
if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
  target_precompile_headers(ascendrt_core PRIVATE standard.h)
  target_precompile_headers(ascendrt_host PRIVATE standard.h)
  # This file changes a macro of the C library's, which must come before any of its headers.
  set_source_files_properties(host/base/guard.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON)
endif()

# The names under which programs link against CANN. Each forwards to the host library, so that all
# lead to one device state. They are not symbolic links, because a wheel holds none.
add_library(forwarders OBJECT abi/forwarders.cpp)
foreach(name ascendcl acl_rt runtime ascendcl_impl acl_rt_impl)
  add_library(${name} SHARED $<TARGET_OBJECTS:forwarders>)
  target_link_options(${name} PRIVATE LINKER:--no-as-needed)
  target_link_libraries(${name} PRIVATE ascendrt_host)
  set_target_properties(${name} PROPERTIES INSTALL_RPATH $ORIGIN)
endforeach()

# Projects also link these parts of CANN. What the host device has of them is in its headers, so
# each is an empty archive.
foreach(name tiling_api register platform graph_base unified_dlog ascendalog ascendc_runtime)
  file(CONFIGURE OUTPUT ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/lib${name}.a CONTENT "!<arch>\n")
endforeach()

# Users' kernels are linked with these objects, so none of our sanitizers may be in them.
function(add_kernel_object name source)
  add_library(${name} OBJECT ${source})
  target_compile_options(${name} PRIVATE -fno-sanitize=all ${ARGN})
  set(file ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name}.o)
  add_custom_command(OUTPUT ${file} DEPENDS ${name} $<TARGET_OBJECTS:${name}>
                     COMMAND ${CMAKE_COMMAND} -E copy $<TARGET_OBJECTS:${name}> ${file})
  add_custom_target(${name}_file ALL DEPENDS ${file})
endfunction()

add_kernel_object(kernel_hooks ascendc/instrument/kernel_hooks.cpp)
# Its flags are those of a kernel, in ascendrt/_compile/host/compiler.py.
add_kernel_object(kernel_library ascendc/kernel_library.cpp -O3 -D__CCE_AICORE__=220
                  -fvisibility=hidden -ffunction-sections -fdata-sections -ffp-contract=off
                  -fno-strict-aliasing -fwrapv -fsigned-char -fstack-clash-protection
                  $<$<CXX_COMPILER_ID:GNU>:-fno-gnu-unique>)

enable_testing()
add_subdirectory(${root}/tests/native tests EXCLUDE_FROM_ALL)
