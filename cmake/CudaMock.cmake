# Defines the mock GPU, in the folder cuda-mock of the build, for a PyTorch that is built for CUDA.
# It needs NVIDIA's headers of that version, which come with PyTorch's wheels, and no Toolkit.

if(NOT torch_cuda)
  message(STATUS "The mock GPU: not built; it needs a PyTorch that is built for CUDA")
  return()
endif()
file(GLOB wheel_headers "${torch_folder}/../nvidia/*/include"
     "${torch_folder}/../triton/backends/nvidia/include")
find_path(cuda_headers driver_types.h HINTS ${wheel_headers} ${CUDAToolkit_INCLUDE_DIRS} NO_CACHE)
find_path(cuda_crt crt/host_defines.h HINTS ${wheel_headers} ${CUDAToolkit_INCLUDE_DIRS} NO_CACHE)
if(NOT cuda_headers OR NOT cuda_crt)
  message(STATUS "The mock GPU: not built; it needs CUDA's headers")
  return()
endif()
string(REPLACE "." ";" cuda_version "${torch_cuda}")
list(GET cuda_version 0 cuda_major)
list(GET cuda_version 1 cuda_minor)
math(EXPR cuda_version "${cuda_major} * 1000 + ${cuda_minor} * 10")

# All that PyTorch calls, and all that the driver has, since Triton looks those up as it runs.
file(GLOB callers "${torch_lib}/lib*cuda*.so" "${torch_lib}/lib*nvrtc.so" "${torch_lib}/libtorch_python.so")
execute_process(COMMAND "${CMAKE_NM}" --dynamic --undefined-only ${callers}
                OUTPUT_VARIABLE called COMMAND_ERROR_IS_FATAL ANY)
file(STRINGS "${cuda_headers}/cuda.h" declared REGEX "CUDAAPI cu|#define cu")

# A library in which each of those that matches, and is not defined in the folder, returns 0.
function(add_mock name soname folder prefixes)
  string(REGEX MATCHALL "[ (](${prefixes})[A-Z][A-Za-z0-9_]*" functions "${called};${declared}")
  list(TRANSFORM functions REPLACE "^[ (]" "")
  list(REMOVE_DUPLICATES functions)
  list(FILTER functions EXCLUDE REGEX "^cublasLtGetVersion$")
  list(TRANSFORM functions REPLACE ".+" "STUB(\\0)")
  list(JOIN functions "\n" stubs)
  set(stub "#define STUB(name) extern \"C\" __attribute__((weak)) int name() { return 0; }")
  file(CONFIGURE OUTPUT ${name}-stubs.cpp CONTENT "@stub@\n@stubs@\n" @ONLY)
  set(stubs "${PROJECT_BINARY_DIR}/${name}-stubs.cpp")
  set_source_files_properties("${stubs}" PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  add_library(${name} MODULE ${sources} "${stubs}")
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_include_directories(${name} SYSTEM PRIVATE "${cuda_headers}" "${cuda_crt}")
  target_compile_definitions(${name} PRIVATE STRIDEFUZZ_CUDA_VERSION=${cuda_version})
  target_compile_options(${name} PRIVATE -fno-exceptions)
  target_link_options(${name} PRIVATE LINKER:--as-needed LINKER:-soname,${soname})
  set_target_properties(${name} PROPERTIES PREFIX "" SUFFIX "" OUTPUT_NAME ${soname}
                                           LIBRARY_OUTPUT_DIRECTORY cuda-mock)
  install(TARGETS ${name} DESTINATION "${home}/cuda-mock")
endfunction()

add_mock(mock-cuda libcuda.so.1 cuda_mock "cu|cuda|__cuda|cublas|cublasLt|cufft")
add_mock(mock-nvrtc libnvrtc.so.${cuda_major} cuda_mock/nvrtc nvrtc)
# The dynamic linker insists on the version of a symbol, in the library that it is expected from.
target_link_options(mock-nvrtc PRIVATE LINKER:--default-symver)
