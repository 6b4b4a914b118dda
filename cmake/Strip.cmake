# Part of the installation: strips the copy of ${built} that is in ${folder}, and puts its debug information into
# .debug beside it, where gdb looks for it.
if(CMAKE_INSTALL_DO_STRIP)  # cpack and cmake --install --strip want no debug information at all
  return()
endif()

cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}")
cmake_path(GET built FILENAME program)
list(APPEND CMAKE_INSTALL_MANIFEST_FILES "${folder}/.debug/${program}.debug")
set(folder "$ENV{DESTDIR}${folder}")
set(debug_file "${folder}/.debug/${program}.debug")

message(STATUS "Installing: ${debug_file}")
file(MAKE_DIRECTORY "${folder}/.debug")
execute_process(COMMAND "${objcopy}" --only-keep-debug "${built}" "${debug_file}" COMMAND_ERROR_IS_FATAL ANY)
file(CHMOD "${debug_file}" PERMISSIONS OWNER_READ OWNER_WRITE GROUP_READ WORLD_READ)
execute_process(COMMAND "${objcopy}" --strip-all --remove-section=.gnu_debuglink "${folder}/${program}"
                COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND "${objcopy}" "--add-gnu-debuglink=${debug_file}" "${folder}/${program}"
                COMMAND_ERROR_IS_FATAL ANY)
