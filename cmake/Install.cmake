# Each folder installs its own targets into the export set "poolstat". This makes find_package(poolstat) see them.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/poolstat)
install(EXPORT poolstat NAMESPACE poolstat:: FILE poolstatTargets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/poolstatConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/poolstatConfig.cmake ${PROJECT_BINARY_DIR}/poolstatConfigVersion.cmake DESTINATION ${package_dir})

include(cmake/Packages.cmake)
