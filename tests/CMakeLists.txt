find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit-tests ${sources})
target_link_libraries(unit-tests PRIVATE engine fuzz libtorch GTest::gtest_main)
target_compile_definitions(unit-tests PRIVATE STRIDEFUZZ_SOURCE="${PROJECT_SOURCE_DIR}")
# They spend their time in the libraries, and optimising them would double their build.
target_compile_options(unit-tests PRIVATE -O0)
