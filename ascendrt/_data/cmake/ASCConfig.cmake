# find_package(ASC) for the host device. It adds the language ASC, whose compiler is `ascendrt cc`.
# Projects call it before project(), so nothing here may need an enabled language.

# This folder may be reached through a link, from the place where CANN has its own.
get_filename_component(ASCENDRT_PACKAGE_DIR "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(ASCENDRT_PACKAGE_DIR "${ASCENDRT_PACKAGE_DIR}/../.." ABSOLUTE)

# An installed package lies in PREFIX/lib/pythonX.Y/site-packages, and its command in PREFIX/bin.
# Only a checkout's command has to be on PATH.
find_program(ASCENDRT_COMMAND ascendrt HINTS "${ASCENDRT_PACKAGE_DIR}/../../../../bin"
             NO_CMAKE_FIND_ROOT_PATH DOC "The ascendrt command, which compiles Ascend C")
if(NOT ASCENDRT_COMMAND)
  set(ASC_FOUND FALSE)
  set(ASC_NOT_FOUND_MESSAGE "The ascendrt command is not on PATH. Name it in ASCENDRT_COMMAND.")
  return()
endif()

list(APPEND CMAKE_MODULE_PATH "${CMAKE_CURRENT_LIST_DIR}")

# Plain C++ files look for acl/acl.h in $ENV{ASCEND_HOME_PATH}/include, which need not exist.
include_directories(SYSTEM "${ASCENDRT_PACKAGE_DIR}/include")
