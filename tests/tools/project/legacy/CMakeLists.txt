cmake_minimum_required(VERSION 3.16)
project(scale)
set(SOC_VERSION Ascend910B1 CACHE STRING "The chip")
include($ENV{ASCENDC_CMAKE_DIR}/ascendc.cmake)

ascendc_library(kernels SHARED ../scale.asc)
ascendc_fatbin_library(binary ../scale.asc)
foreach(target kernels binary)
  ascendc_include_directories(${target} PRIVATE ../include)
  ascendc_compile_definitions(${target} "GREETING=\"scaled by\"")
  ascendc_compile_options(${target} PRIVATE -O1 -forward-options-to-host-compiler -gdwarf-4)
endforeach()

add_executable(demo ../main.cpp)
target_compile_definitions(demo PRIVATE THROUGH_HEADER)
target_link_libraries(demo PRIVATE host_intf_pub kernels tiling_api
                      ${ASCEND_CANN_PACKAGE_PATH}/lib64/libacl_rt.so)
