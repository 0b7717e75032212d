# The commands and flags of the language ASC.

set(CMAKE_ASC_FLAGS_DEBUG_INIT "-O0 -g")
set(CMAKE_ASC_FLAGS_RELEASE_INIT "-O3 -DNDEBUG")
set(CMAKE_ASC_FLAGS_RELWITHDEBINFO_INIT "-O2 -g -DNDEBUG")
set(CMAKE_ASC_FLAGS_MINSIZEREL_INIT "-Os -DNDEBUG")
cmake_initialize_per_config_variable(CMAKE_ASC_FLAGS "Flags of the Ascend C compiler")

set(CMAKE_INCLUDE_FLAG_ASC "-I")
set(CMAKE_INCLUDE_SYSTEM_FLAG_ASC "-isystem ")
set(CMAKE_ASC_LINKER_WRAPPER_FLAG "-Wl,")
set(CMAKE_ASC_LINKER_WRAPPER_FLAG_SEP ",")
foreach(kind EXECUTABLE SHARED_LIBRARY SHARED_MODULE)
  set(CMAKE_${kind}_RUNTIME_ASC_FLAG "-Wl,-rpath,")
  set(CMAKE_${kind}_RUNTIME_ASC_FLAG_SEP ":")
  set(CMAKE_${kind}_RPATH_LINK_ASC_FLAG "-Wl,-rpath-link,")
endforeach()
set(CMAKE_SHARED_LIBRARY_SONAME_ASC_FLAG "-Wl,-soname,")
set(CMAKE_EXE_EXPORTS_ASC_FLAG "-rdynamic")

set(CMAKE_DEPFILE_FLAGS_ASC "-MD -MT <OBJECT> -MF <DEPFILE>")
if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.20)
  set(CMAKE_DEPFILE_FLAGS_ASC "-MD -MT <DEP_TARGET> -MF <DEP_FILE>")
  set(CMAKE_ASC_DEPFILE_FORMAT gcc)
  set(CMAKE_ASC_DEPENDS_USE_COMPILER TRUE)
endif()

# The vendor's variables become flags, so that `ascendrt cc` refuses what it does not model.
set(_asc_flags "")
foreach(architecture IN LISTS CMAKE_ASC_ARCHITECTURES)
  string(APPEND _asc_flags " --npu-arch=${architecture}")
endforeach()
if(CMAKE_ASC_ENABLE_SIMT)
  string(APPEND _asc_flags " --enable-simt")
endif()
if(CMAKE_ASC_STANDARD)
  string(APPEND _asc_flags " -std=gnu++${CMAKE_ASC_STANDARD}")
endif()

set(_asc "<CMAKE_ASC_COMPILER> cc")
set(CMAKE_ASC_COMPILE_OBJECT
    "${_asc}${_asc_flags} <DEFINES> <INCLUDES> <FLAGS> -o <OBJECT> -c -x asc <SOURCE>")
set(_asc_link "<LINK_FLAGS> -o <TARGET> <OBJECTS> <LINK_LIBRARIES>")
set(CMAKE_ASC_LINK_EXECUTABLE "${_asc} <FLAGS> ${_asc_link}")
set(CMAKE_ASC_CREATE_SHARED_MODULE "${_asc} -shared <LANGUAGE_COMPILE_FLAGS> ${_asc_link}")
set(CMAKE_ASC_CREATE_SHARED_LIBRARY
    "${_asc} -shared <LANGUAGE_COMPILE_FLAGS> <SONAME_FLAG><TARGET_SONAME> ${_asc_link}")
# A project with no other language has not looked for an archiver.
find_program(CMAKE_AR ar)
set(CMAKE_ASC_CREATE_STATIC_LIBRARY "<CMAKE_AR> qcs <TARGET> <OBJECTS>")

# Projects link CANN's libraries by name, also into targets that hold no kernel.
link_directories(AFTER "${ASCENDRT_PACKAGE_DIR}/lib")
set(CMAKE_ASC_INFORMATION_LOADED 1)
