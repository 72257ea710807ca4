# Adds the CUDA kernels to the target `kernels`, where there is a Toolkit that can compile them.

option(STRIDEFUZZ_CUDA "Compile the CUDA kernels if nvcc is found" ON)

if(STRIDEFUZZ_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    # Machine code for each generation that the Toolkit knows, and PTX for later ones.
    set(CMAKE_CUDA_ARCHITECTURES all-major)
  endif()
  find_package(CUDAToolkit 12 QUIET)
  if(CUDAToolkit_FOUND)
    # A Toolkit that refuses the host's compiler is as good as none.
    set(ENV{CUDACXX} "${CUDAToolkit_NVCC_EXECUTABLE}")
    include(CheckLanguage)
    check_language(CUDA)
  endif()
endif()
if(STRIDEFUZZ_CUDA AND CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
  set(CMAKE_CUDA_STANDARD_DEFAULT "")
  add_library(cuda-kernels STATIC kernels/cuda.cu)
  # Linked statically, the runtime looks for a driver only when it is first called.
  set_target_properties(cuda-kernels PROPERTIES CUDA_RUNTIME_LIBRARY Static)
  # CMake knows this flag for nvcc only from 3.25.2 on.
  target_compile_options(cuda-kernels PRIVATE -std=c++20)
  target_include_directories(cuda-kernels PRIVATE "${PROJECT_SOURCE_DIR}")
  target_link_libraries(cuda-kernels PRIVATE kernels)
  target_link_libraries(kernels PRIVATE cuda-kernels)
  target_compile_definitions(kernels PRIVATE STRIDEFUZZ_HAS_CUDA)
  message(STATUS "CUDA kernels: Toolkit ${CUDAToolkit_VERSION}")
else()
  message(STATUS "CUDA kernels: not built; they need a working CUDA Toolkit 12 or newer")
endif()
