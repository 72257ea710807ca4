# The binaries find each other, and the worker, beside themselves. The worker has a folder of its
# own, so that another interpreter can run it without seeing this one's PyTorch.

include(GNUInstallDirs)
if(SKBUILD)
  set(home stridefuzz/libexec)
else()
  set(home "${CMAKE_INSTALL_LIBEXECDIR}/stridefuzz")
endif()
install(TARGETS stridefuzz DESTINATION "${home}")
install(DIRECTORY python DESTINATION "${home}" PATTERN __pycache__ EXCLUDE)
if(SKBUILD)
  return()
endif()
install(DIRECTORY "${PROJECT_BINARY_DIR}/site-packages" DESTINATION "${home}" OPTIONAL)

cmake_path(RELATIVE_PATH home BASE_DIRECTORY "${CMAKE_INSTALL_BINDIR}" OUTPUT_VARIABLE from_bin)
file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/links")
file(CREATE_LINK "${from_bin}/stridefuzz" "${PROJECT_BINARY_DIR}/links/stridefuzz" SYMBOLIC)
install(FILES "${PROJECT_BINARY_DIR}/links/stridefuzz" TYPE BIN)

# The library reads, writes and checks programs, and needs no PyTorch.
set(package "${CMAKE_INSTALL_LIBDIR}/cmake/stridefuzz")
target_compile_features(program PUBLIC cxx_std_20)
install(TARGETS program EXPORT stridefuzz INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/stridefuzz")
set_target_properties(program PROPERTIES OUTPUT_NAME stridefuzz-program)
install(FILES program/arg.h program/dtype.h program/layout.h program/program.h program/python.h
              program/text.h program/validate.h
        DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/stridefuzz/program")
install(EXPORT stridefuzz NAMESPACE stridefuzz:: FILE stridefuzz-targets.cmake DESTINATION "${package}")
include(CMakePackageConfigHelpers)
write_basic_package_version_file(stridefuzz-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/stridefuzz-config.cmake "${PROJECT_BINARY_DIR}/stridefuzz-config-version.cmake"
        DESTINATION "${package}")
