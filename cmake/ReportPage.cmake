# The report's page goes into the binary as one string.

foreach(part html css js)
  set(file "${PROJECT_SOURCE_DIR}/fuzz/report/page.${part}")
  file(READ "${file}" page_${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
endforeach()
string(CONFIGURE "${page_html}" page @ONLY)
configure_file(fuzz/report/page.h.in fuzz/report/page.h @ONLY)
