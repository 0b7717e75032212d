# ascendc_library() and its companions, for projects that include ${ASCENDC_CMAKE_DIR}/ascendc.cmake.

find_package(ASC REQUIRED CONFIG PATHS "${CMAKE_CURRENT_LIST_DIR}" NO_DEFAULT_PATH)
enable_language(ASC)

# These projects take headers and libraries from the folder of a CANN install, so they get one.
set(ASCEND_CANN_PACKAGE_PATH "${CMAKE_BINARY_DIR}/CMakeFiles/ascendrt")
file(MAKE_DIRECTORY "${ASCEND_CANN_PACKAGE_PATH}")
file(CREATE_LINK "${ASCENDRT_PACKAGE_DIR}/include" "${ASCEND_CANN_PACKAGE_PATH}/include" SYMBOLIC)
file(CREATE_LINK "${ASCENDRT_PACKAGE_DIR}/lib" "${ASCEND_CANN_PACKAGE_PATH}/lib64" SYMBOLIC)

if(CMAKE_INSTALL_PREFIX_INITIALIZED_TO_DEFAULT AND CMAKE_INSTALL_PREFIX STREQUAL "/usr/local")
  set(CMAKE_INSTALL_PREFIX "${CMAKE_SOURCE_DIR}/out" CACHE PATH "Where to install" FORCE)
endif()

# What the vendor's projects link their host programs with.
if(NOT TARGET host_intf_pub)
  add_library(host_intf_pub INTERFACE IMPORTED GLOBAL)
  target_link_libraries(host_intf_pub INTERFACE "${ASCENDRT_PACKAGE_DIR}/lib/libascendrt_host.so")
endif()

# Functions keep the policies under which they are defined, whatever version the project asks for.
cmake_policy(VERSION 3.16...3.25)

# Adds the rule that makes `output` from `sources`, with the settings of the target `name`.
function(_ascendc_add_rule name kind output sources)
  if(SOC_VERSION)
    target_compile_options(${name} PRIVATE "--npu-soc=${SOC_VERSION}")
  endif()
  set(paths "")
  foreach(source IN LISTS sources)
    get_filename_component(path "${source}" ABSOLUTE)
    list(APPEND paths "${path}")
  endforeach()
  set(includes "$<TARGET_PROPERTY:${name},INCLUDE_DIRECTORIES>")
  set(macros "$<TARGET_PROPERTY:${name},COMPILE_DEFINITIONS>")
  string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
  separate_arguments(flags UNIX_COMMAND "${CMAKE_ASC_FLAGS} ${CMAKE_ASC_FLAGS_${build_type}}")
  if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.20)
    set(depfile DEPFILE "${output}.d")
  endif()
  get_filename_component(folder "${output}" DIRECTORY)
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${ASCENDRT_COMMAND}" cc ${kind} ${flags} "$<TARGET_PROPERTY:${name},COMPILE_OPTIONS>"
            "$<$<BOOL:${includes}>:-I$<JOIN:${includes},;-I>>"
            "$<$<BOOL:${macros}>:-D$<JOIN:${macros},;-D>>"
            -MD -MF "${output}.d" -o "${output}" -x asc ${paths}
    DEPENDS ${paths} ${depfile}
    COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

# ascendc_library(NAME [STATIC | SHARED] SOURCE...): kernels, and an aclrtlaunch_KERNEL.h for each.
function(ascendc_library name)
  set(sources ${ARGN})
  list(REMOVE_ITEM sources STATIC SHARED)
  set_source_files_properties(${sources} PROPERTIES LANGUAGE ASC)
  add_library(${name} ${ARGN})
  set(headers "${CMAKE_BINARY_DIR}/include/${name}")
  _ascendc_add_rule(${name} --launcher-headers "${headers}/${name}_launchers.h" "${sources}")
  target_sources(${name} PRIVATE "${headers}/${name}_launchers.h")
  target_include_directories(${name} INTERFACE "$<BUILD_INTERFACE:${headers}>")
  target_link_libraries(${name} INTERFACE "${ASCENDRT_PACKAGE_DIR}/lib/libascendrt_host.so")
  set_target_properties(${name} PROPERTIES ARCHIVE_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lib"
                                           LIBRARY_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/lib")
  install(TARGETS ${name} ARCHIVE DESTINATION lib LIBRARY DESTINATION lib)
  install(DIRECTORY "${headers}" DESTINATION include FILES_MATCHING PATTERN "*.h")
endfunction()

# ascendc_fatbin_library(NAME SOURCE...): installs fatbin/NAME/NAME.o, for aclrtBinaryLoadFromFile.
function(ascendc_fatbin_library name)
  set(binary "${CMAKE_BINARY_DIR}/fatbin/${name}/${name}.o")
  # An empty library, whose purpose is to take definitions, options and folders as others do.
  add_library(${name} STATIC "${CMAKE_CURRENT_LIST_FILE}")
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE ASC)
  _ascendc_add_rule(${name} --kernel "${binary}" "${ARGN}")
  add_custom_target(${name}_fatbin DEPENDS "${binary}")
  add_dependencies(${name} ${name}_fatbin)
  install(FILES "${binary}" DESTINATION "fatbin/${name}")
endfunction()

# In these three the scope may be left out. One that is given replaces PRIVATE.
function(ascendc_compile_definitions name)
  target_compile_definitions(${name} PRIVATE ${ARGN})
endfunction()

function(ascendc_compile_options name)
  target_compile_options(${name} PRIVATE ${ARGN})
endfunction()

function(ascendc_include_directories name)
  target_include_directories(${name} PRIVATE ${ARGN})
endfunction()
