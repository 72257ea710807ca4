# Defines the target `build-info`. No other part of the command depends on the PyTorch of the build.

if(STRIDEFUZZ_PYTHON)
  execute_process(
    COMMAND "${STRIDEFUZZ_PYTHON}" -B "${PROJECT_SOURCE_DIR}/python/launch.py" catalogue
    OUTPUT_VARIABLE catalogue
    ERROR_VARIABLE complaint
    RESULT_VARIABLE status)
  if(NOT status EQUAL 0)
    message(FATAL_ERROR "cannot list PyTorch's operators: ${complaint}")
  endif()
  string(REGEX MATCH "{\"facts\":[^\n]*" catalogue "${catalogue}")
  file(GLOB listers python/stridefuzz/_worker/operators/operator_*.py)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${listers})
endif()
configure_file(cmake/build_info.cpp.in build_info.cpp @ONLY)
add_library(build-info STATIC "${PROJECT_BINARY_DIR}/build_info.cpp")
target_include_directories(build-info PRIVATE "${PROJECT_SOURCE_DIR}")
set_target_properties(build-info PROPERTIES UNITY_BUILD OFF)
