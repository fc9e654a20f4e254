cmake_minimum_required(VERSION 3.22)
project(hastings VERSION 0.1.0 LANGUAGES CXX)

option(HASTINGS_PYTHON "Build the Python extension modules" OFF)
option(HASTINGS_DEVELOP "Treat warnings as errors, and define the tests and benchmarks" OFF)
set(HASTINGS_SETS all CACHE STRING "Instruction sets to build for: all, native, or a list")
set(HASTINGS_COMMON "" CACHE FILEPATH "The hastings_common of another build of this tree, to reuse")

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

find_package(Threads REQUIRED)
find_package(Python QUIET COMPONENTS Interpreter)
include(cmake/dependencies.cmake)
include(cmake/instruction_sets.cmake)

if(HASTINGS_DEVELOP)
  add_compile_options(-Wall -Wextra -Werror -Wno-missing-field-initializers)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # g++ 12 reports uninitialised values inside its own AVX-512 intrinsics.
    list(APPEND flags_avx512 -Wno-uninitialized -Wno-maybe-uninitialized)
  endif()
endif()

add_library(hastings_headers INTERFACE)
target_compile_features(hastings_headers INTERFACE cxx_std_20)
target_compile_definitions(hastings_headers INTERFACE EIGEN_MAX_ALIGN_BYTES=64)
target_include_directories(hastings_headers INTERFACE cpp/include)
target_include_directories(hastings_headers SYSTEM INTERFACE "${HASTINGS_EIGEN_INCLUDE}")
target_link_libraries(hastings_headers INTERFACE Threads::Threads)

# What runs between epochs has no lanes, so it is compiled once for all instruction sets. It is a
# shared object because a linker would merge its inline functions with those of a wider set, and
# it cannot see xsimd, so no type in it depends on the width of a register.
if(HASTINGS_COMMON)
  add_library(hastings_common SHARED IMPORTED)
  set_target_properties(hastings_common PROPERTIES IMPORTED_LOCATION "${HASTINGS_COMMON}")
else()
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/src/*.cpp)
  add_library(hastings_common SHARED ${sources})
  target_include_directories(hastings_common PRIVATE cpp/src)
  target_precompile_headers(hastings_common PRIVATE cpp/include/hastings/linear/shape.hpp)
  target_link_libraries(hastings_common PRIVATE hastings_headers)
  set_target_properties(hastings_common PROPERTIES VISIBILITY_INLINES_HIDDEN ON)
endif()

add_library(hastings INTERFACE)
add_library(hastings::hastings ALIAS hastings)
target_compile_options(hastings INTERFACE -fvisibility=hidden)
target_include_directories(hastings SYSTEM INTERFACE "${HASTINGS_XSIMD_INCLUDE}")
target_link_libraries(hastings INTERFACE hastings_headers hastings_common)

if(HASTINGS_PYTHON)
  add_subdirectory(cpp/bindings)
  set(prefix hastings/)
endif()
if(HASTINGS_DEVELOP)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_subdirectory(bench EXCLUDE_FROM_ALL)
endif()

include(CMakePackageConfigHelpers)
set(include_directory ${prefix}include)
set(source_directory ${prefix}share/hastings/src)
set(config_directory ${prefix}share/cmake/hastings)
set(third_party ${include_directory}/hastings/third_party)
configure_package_config_file(cmake/hastingsConfig.cmake.in hastingsConfig.cmake
  INSTALL_DESTINATION ${config_directory} PATH_VARS include_directory source_directory)
write_basic_package_version_file(hastingsConfigVersion.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(FILES "${PROJECT_BINARY_DIR}/hastingsConfig.cmake"
              "${PROJECT_BINARY_DIR}/hastingsConfigVersion.cmake" DESTINATION ${config_directory})
install(DIRECTORY cpp/include/ DESTINATION ${include_directory})
install(DIRECTORY cpp/src/ DESTINATION ${source_directory})
install(DIRECTORY "${HASTINGS_XSIMD_INCLUDE}/xsimd" "${HASTINGS_EIGEN_INCLUDE}/Eigen" cmake/licences
        DESTINATION ${third_party})
foreach(module FFT SpecialFunctions)
  set(from "${HASTINGS_EIGEN_INCLUDE}/unsupported/Eigen")
  install(FILES "${from}/${module}" DESTINATION ${third_party}/unsupported/Eigen)
  install(DIRECTORY "${from}/src/${module}" DESTINATION ${third_party}/unsupported/Eigen/src)
endforeach()
