# poolstat_httplib: cpp-httplib, as the one header that upstream ships or the shared library that distributions build.
include_guard(GLOBAL)
find_package(PkgConfig REQUIRED)
set(POOLSTAT_HTTPLIB_DIR "" CACHE PATH "A folder with upstream's one-file httplib.h, to use in place of the system's")

add_library(poolstat_httplib INTERFACE)
if(NOT POOLSTAT_HTTPLIB_DIR)
  pkg_check_modules(httplib QUIET IMPORTED_TARGET GLOBAL cpp-httplib)
endif()
if(TARGET PkgConfig::httplib)
  target_link_libraries(poolstat_httplib INTERFACE PkgConfig::httplib)
  # Newer headers call OpenSSL themselves, though their pkg-config file has it as private.
  if(httplib_CFLAGS MATCHES CPPHTTPLIB_OPENSSL_SUPPORT)
    target_link_libraries(poolstat_httplib INTERFACE crypto)
  endif()
else()
  set(httplib_header_dir ${POOLSTAT_HTTPLIB_DIR})  # A cross build would search only its sysroot.
  find_path(httplib_header_dir httplib.h REQUIRED NO_CACHE)
  target_include_directories(poolstat_httplib SYSTEM INTERFACE ${httplib_header_dir})
endif()
