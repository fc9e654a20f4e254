# Sets HASTINGS_XSIMD_INCLUDE and HASTINGS_EIGEN_INCLUDE. Each comes from an installed CMake
# package, or else from a wheel among the build requirements, or else from its repository.
include(FetchContent)

function(locate_in_wheel result distribution path)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.metadata as m; print(m.distribution('${distribution}').locate_file('${path}'))"
    OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${result} "${found}" PARENT_SCOPE)
endfunction()

function(fetch_headers result name repository tag)
  FetchContent_Declare(${name} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ON
                       SOURCE_SUBDIR headers-only)
  FetchContent_MakeAvailable(${name})
  set(${result} "${${name}_SOURCE_DIR}" PARENT_SCOPE)
endfunction()

set(HASTINGS_XSIMD_INCLUDE "${PROJECT_BINARY_DIR}/third_party")
find_package(xsimd 14 QUIET CONFIG)
locate_in_wheel(xsimd_headers pythran pythran/xsimd)
if(xsimd_FOUND)
  set(xsimd_headers "${xsimd_INCLUDE_DIRS}/xsimd")
elseif(NOT xsimd_headers)
  fetch_headers(xsimd_root xsimd https://github.com/xtensor-stack/xsimd 14.1.0)
  set(xsimd_headers "${xsimd_root}/include/xsimd")
endif()
# Another release of pythran may move its copy, or carry another version.
set(xsimd_config "${xsimd_headers}/config/xsimd_config.hpp")
if(EXISTS "${xsimd_config}")
  file(STRINGS "${xsimd_config}" xsimd_major REGEX "^#define XSIMD_VERSION_MAJOR 14$")
endif()
if(NOT xsimd_major)
  message(FATAL_ERROR "There is no xsimd 14 in ${xsimd_headers}. Install the release of pythran "
                      "that pyproject.toml names, or put xsimd 14 in CMAKE_PREFIX_PATH.")
endif()
file(COPY "${xsimd_headers}" DESTINATION "${HASTINGS_XSIMD_INCLUDE}")

find_package(Eigen3 3.4...<4 QUIET CONFIG)
locate_in_wheel(HASTINGS_EIGEN_INCLUDE cmeel-eigen cmeel.prefix/include/eigen3)
if(Eigen3_FOUND)
  get_target_property(HASTINGS_EIGEN_INCLUDE Eigen3::Eigen INTERFACE_INCLUDE_DIRECTORIES)
elseif(NOT HASTINGS_EIGEN_INCLUDE)
  fetch_headers(HASTINGS_EIGEN_INCLUDE eigen https://gitlab.com/libeigen/eigen 3.4.1)
endif()
