cmake_minimum_required(VERSION 3.23)
file(STRINGS pyproject.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(stridefuzz VERSION ${version} LANGUAGES CXX)

set(STRIDEFUZZ_PYTHON "" CACHE STRING
    "The interpreter whose LibTorch the engine links. Without one, only the command is built")
option(STRIDEFUZZ_TESTS "Define the test targets, which need GoogleTest" ON)
option(STRIDEFUZZ_LIBFUZZER "Instrument everything for libFuzzer, ASan and UBSan; needs Clang" OFF)
option(CMAKE_UNITY_BUILD "Compile files in groups. OFF is slower from clean, and quicker after an edit" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 50 CACHE STRING "Files in a group")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
if(STRIDEFUZZ_LIBFUZZER)
  add_compile_options(-O1 -gline-tables-only -fsanitize=fuzzer-no-link,address,undefined
                      -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
elseif(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2)
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>")

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # With these settings ccache takes precompiled headers, and a wheel gets the objects of `make`.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros
      "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" "${CCACHE}")
  add_compile_options("$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-fpch-preprocess>")
endif()

macro(need package)
  find_package(${package} ${ARGN})
  if(NOT ${package}_FOUND)
    message(FATAL_ERROR "${package} is missing. On Debian or Ubuntu, this installs all that is needed:\n"
      "  apt-get install g++ libboost-filesystem-dev libboost-program-options-dev libfmt-dev "
      "nlohmann-json3-dev librapidcheck-dev libsqlite3-dev libsqlitecpp-dev")
  endif()
endmacro()
need(Boost 1.74 CONFIG COMPONENTS filesystem program_options)
need(fmt 8)
need(nlohmann_json 3.10)
need(rapidcheck)
need(SQLite3 3.35)
need(SQLiteCpp)
need(Threads)
if(STRIDEFUZZ_PYTHON)
  include(cmake/LibTorch.cmake)
endif()
include(cmake/BuildInfo.cmake)

# A library from all sources in a folder, except its programs' entry points.
function(add_folder folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  list(FILTER sources EXCLUDE REGEX "main\\.cpp$")
  add_library(${folder} STATIC ${sources})
  target_include_directories(
    ${folder} PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR};${PROJECT_BINARY_DIR}>")
  if(ARGN)
    target_link_libraries(${folder} ${ARGN})
  endif()
endfunction()

add_folder(program PRIVATE fmt::fmt nlohmann_json::nlohmann_json Boost::headers)
add_folder(laws PUBLIC program Boost::headers)
add_folder(generators PUBLIC program build-info rapidcheck
                      PRIVATE Boost::headers nlohmann_json::nlohmann_json)
add_folder(pipelines PUBLIC program PRIVATE Boost::headers)
add_folder(oracle PUBLIC pipelines nlohmann_json::nlohmann_json Boost::headers PRIVATE fmt::fmt)
add_folder(fuzz PUBLIC generators laws oracle fmt::fmt
                PRIVATE Boost::filesystem Boost::program_options SQLiteCpp SQLite::SQLite3
                        Threads::Threads)
# The command mostly waits for PyTorch, and a newcomer waits for the command to be built.
if(NOT CMAKE_BUILD_TYPE AND NOT STRIDEFUZZ_LIBFUZZER)
  foreach(folder program generators oracle)
    target_compile_options(${folder} PRIVATE -O1)
  endforeach()
  foreach(folder pipelines fuzz)
    target_compile_options(${folder} PRIVATE -Og)
  endforeach()
endif()

# Most files of these folders take longer to read the headers than to compile their own code.
if(NOT CMAKE_UNITY_BUILD)
  foreach(folder generators oracle fuzz)
    target_precompile_headers(${folder} PRIVATE <algorithm> <chrono> <filesystem> <functional> <map>
                              <optional> <set> <string> <vector>)
  endforeach()
  target_precompile_headers(oracle PRIVATE <fmt/ranges.h> <nlohmann/json.hpp>)
  target_precompile_headers(fuzz PRIVATE <fmt/ranges.h> <mutex> <nlohmann/json.hpp>)
endif()

include(cmake/Embed.cmake)
file(CREATE_LINK "${PROJECT_SOURCE_DIR}/python" "${PROJECT_BINARY_DIR}/python" SYMBOLIC)

add_executable(stridefuzz fuzz/cli/main.cpp)
target_link_libraries(stridefuzz PRIVATE fuzz)

include(cmake/Install.cmake)
if(TARGET libtorch)
  include(cmake/Engine.cmake)
  include(cmake/CudaMock.cmake)
endif()
