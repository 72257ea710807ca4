# All that links LibTorch: the engine, and the tests, benchmarks and libFuzzer targets.

add_folder(kernels)
include(cmake/Cuda.cmake)
add_folder(eager PUBLIC generators kernels PRIVATE libtorch)
# PyTorch's headers include a fmt of another version, which comes first here.
add_folder(tracer PUBLIC eager laws PRIVATE libtorch fmt::fmt-header-only)
# GCC misreads the moves of Boost's small_vector and of LibTorch's intrusive pointers.
target_compile_options(tracer PUBLIC "$<$<CXX_COMPILER_ID:GNU>:-Wno-stringop-overread;-Wno-stringop-overflow>")
add_folder(engine PUBLIC tracer oracle PRIVATE libtorch)

add_executable(stridefuzz-engine engine/main.cpp)
target_link_libraries(stridefuzz-engine PRIVATE engine)
set_target_properties(stridefuzz-engine PROPERTIES INSTALL_RPATH "${torch_lib}")
install(TARGETS stridefuzz-engine DESTINATION "${home}")

if(STRIDEFUZZ_TESTS)
  add_subdirectory(tests EXCLUDE_FROM_ALL)
endif()

add_executable(bench-jobs EXCLUDE_FROM_ALL bench/jobs_main.cpp)
target_link_libraries(bench-jobs PRIVATE fuzz eager)
add_executable(bench-kernels EXCLUDE_FROM_ALL bench/kernels_main.cpp)
target_link_libraries(bench-kernels PRIVATE eager libtorch)
add_executable(bench-native EXCLUDE_FROM_ALL bench/native_main.cpp)
target_link_libraries(bench-native PRIVATE engine libtorch)
add_executable(bench-sources EXCLUDE_FROM_ALL bench/sources_main.cpp)
target_link_libraries(bench-sources PRIVATE fuzz)

# These link only with STRIDEFUZZ_LIBFUZZER. They are always defined, so that they are linted.
foreach(name native parser)
  add_executable(fuzz-${name} EXCLUDE_FROM_ALL fuzz/libfuzzer/${name}_main.cpp)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
endforeach()
target_link_libraries(fuzz-native PRIVATE engine)
target_link_libraries(fuzz-parser PRIVATE program)
