# Files that go into the binaries as strings.

# Writes `header`, in which each file is a string named after it: embedded::fake_py.
function(embed header)
  set(text "#pragma once\n#include <string_view>\nnamespace stridefuzz::embedded {\n")
  foreach(file IN LISTS ARGN)
    file(READ "${file}" content)
    cmake_path(GET file FILENAME name)
    string(MAKE_C_IDENTIFIER "${name}" name)
    string(LENGTH "${content}" length)
    string(APPEND text "inline constexpr std::string_view ${name}{R\"embedded(${content})embedded\", ${length}};\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  file(CONFIGURE OUTPUT "${header}" CONTENT "@text@}\n" @ONLY)
endfunction()

file(GLOB page CONFIGURE_DEPENDS fuzz/report/page.*)
embed(fuzz/report/page.h ${page})
foreach(folder generators/scenarios pipelines pipelines/simulator pipelines/operator_checks oracle/repro)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.py ${folder}/*.profile ${folder}/*.constructs)
  list(FILTER sources EXCLUDE REGEX "__init__")
  embed(${folder}/sources.h ${sources})
endforeach()
embed(program/operators_json.h "${PROJECT_SOURCE_DIR}/program/operators.json")
