# Defines the target `libtorch` from the PyTorch that STRIDEFUZZ_PYTHON imports.
#
# PyTorch's own CMake package is not used: in a CUDA wheel it demands the CUDA Toolkit, which
# linking torch_cpu and c10 does not need.

execute_process(
  COMMAND "${STRIDEFUZZ_PYTHON}" "${CMAKE_CURRENT_LIST_DIR}/describe_torch.py"
  OUTPUT_VARIABLE torch_json
  ERROR_VARIABLE torch_error
  RESULT_VARIABLE torch_status)
if(NOT torch_status EQUAL 0)
  message(FATAL_ERROR "${STRIDEFUZZ_PYTHON} cannot import torch (${torch_status}): ${torch_error}")
endif()
foreach(key version version_file include lib cuda)
  string(JSON torch_${key} GET "${torch_json}" ${key})
endforeach()
cmake_path(GET torch_version_file PARENT_PATH torch_folder)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${torch_version_file}")

if(torch_version VERSION_LESS 2.11)
  message(STATUS "The engine: not built; it needs PyTorch 2.11 or newer, not ${torch_version}")
  return()
endif()
message(STATUS "LibTorch ${torch_version}: ${torch_lib}")
add_library(libtorch INTERFACE)
target_include_directories(libtorch SYSTEM INTERFACE "${torch_include}")
# A conda build needs the libstdc++ that lies beside it.
target_link_directories(libtorch INTERFACE "${torch_lib}")
target_link_libraries(libtorch INTERFACE "${torch_lib}/libtorch_cpu.so" "${torch_lib}/libc10.so")
