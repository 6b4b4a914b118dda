# Shared libraries' names, pkg-config files, the manual page, completion and the .deb. All paths are relative, so that
# an installation can be moved.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})

if(BUILD_SHARED_LIBS)
  foreach(name record reader executor probes service durable)
    if(TARGET poolstat_${name})
      # Before 1.0 a minor version may change the ABI.
      set_target_properties(poolstat_${name} PROPERTIES INSTALL_RPATH $ORIGIN
        VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
    endif()
  endforeach()
  foreach(name tool serve)
    if(TARGET poolstat_${name})
      set_target_properties(poolstat_${name} PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})
    endif()
  endforeach()
endif()

# poolstat_add_pkg_config(name description LIBS ... [REQUIRES ...] [STATIC_LIBS ...]). An archive does not carry its
# own dependencies, so STATIC_LIBS names them.
function(poolstat_add_pkg_config name description)
  cmake_parse_arguments(arg "" "" "LIBS;REQUIRES;STATIC_LIBS" ${ARGN})
  if(NOT BUILD_SHARED_LIBS)
    list(APPEND arg_LIBS ${arg_STATIC_LIBS})
  endif()
  list(JOIN arg_LIBS " " libs)
  list(JOIN arg_REQUIRES ", " requires)
  configure_file(packaging/poolstat.pc.in ${name}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

poolstat_add_pkg_config(poolstat "A thread pool, and probes, that poolstat can see into"
  LIBS -lpoolstat_probes -lpoolstat_executor STATIC_LIBS -lpoolstat_record)
if(TARGET poolstat_service)
  poolstat_add_pkg_config(poolstat-service "Shutdown in phases, metrics, health and live configuration"
    LIBS -lpoolstat_service STATIC_LIBS -lpoolstat_metrics -lpoolstat_reader REQUIRES poolstat)
endif()
if(TARGET poolstat_durable)
  poolstat_add_pkg_config(poolstat-durable "Jobs that survive the process"
    LIBS -lpoolstat_durable STATIC_LIBS -lsqlite3 -ldl REQUIRES poolstat)
endif()

if(POOLSTAT_BUILD_TOOL)
  install(FILES packaging/poolstat.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES packaging/poolstat.bash RENAME poolstat DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endif()
install(FILES LICENSE RENAME copyright DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/poolstat)

# The libraries keep their debug information, which the command reads in the programs that link them.
if(POOLSTAT_INSTALL_STRIPPED)
  foreach(name tool serve)
    if(TARGET poolstat_${name})
      install(CODE "set(built \"$<TARGET_FILE:poolstat_${name}>\")
                    set(folder \"${CMAKE_INSTALL_BINDIR}\")
                    set(objcopy \"${CMAKE_OBJCOPY}\")
                    include(\"${PROJECT_SOURCE_DIR}/cmake/Strip.cmake\")")
    endif()
  endforeach()
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES "/\\\\.git" "/build" "/dist/")
  set(CPACK_PACKAGE_CONTACT "The poolstat project" CACHE STRING "The Maintainer field of the .deb")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  if(NOT CMAKE_CROSSCOMPILING)
    set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")  # scripts/package.sh gives cpack the dependencies
    set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE arm64)
  endif()
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libpq5, libsqlite3-dev")
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "The poolstat command, and the C++ libraries that it can see into.")
  include(CPack)
endif()
