cmake_minimum_required(VERSION 3.16)
set(CMAKE_ASC_ARCHITECTURES "dav-2201" CACHE STRING "The NPU's architecture")
find_package(ASC REQUIRED)
project(scale LANGUAGES ASC CXX)

add_library(kernels STATIC scale.asc)
target_include_directories(kernels PRIVATE include)
target_compile_definitions(kernels PRIVATE "GREETING=\"scaled by\"")
target_compile_options(kernels PRIVATE
  $<$<COMPILE_LANGUAGE:ASC>:--npu-arch=${CMAKE_ASC_ARCHITECTURES} -Wall>)

add_executable(demo main.cpp)
target_include_directories(demo PRIVATE $ENV{ASCEND_HOME_PATH}/include)
target_link_libraries(demo PRIVATE kernels tiling_api register platform m dl)
