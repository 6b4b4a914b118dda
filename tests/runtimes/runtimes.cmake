# Programs in other languages, each with the header of a scene. Those in Python run on every interpreter.
set(POOLSTAT_PYTHONS "" CACHE STRING "Python interpreters to test besides the system's")
find_program(POOLSTAT_CARGO cargo REQUIRED)
find_path(POOLSTAT_CRATES registry PATHS /usr/share/cargo NO_DEFAULT_PATH REQUIRED)

# Tokio is Debian's. The sources are copied, because Cargo writes its lock file beside them.
file(GLOB tokio_sources CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/tokio/*)
set(tokio_folder ${PROJECT_BINARY_DIR}/tests/tokio)
add_custom_command(OUTPUT ${tokio_folder}/built DEPENDS ${tokio_sources}
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_LIST_DIR}/tokio ${tokio_folder}
  COMMAND ${POOLSTAT_CARGO} build --quiet --offline --jobs 1 --manifest-path ${tokio_folder}/Cargo.toml
          --config "source.crates-io.replace-with=\"debian\""
          --config "source.debian.directory=\"${POOLSTAT_CRATES}/registry\""
  COMMAND ${CMAKE_COMMAND} -E touch ${tokio_folder}/built VERBATIM)
add_custom_target(target_tokio DEPENDS ${tokio_folder}/built)
add_dependencies(world_test target_tokio)

function(poolstat_add_world_test name tag)
  add_test(NAME "${name}" COMMAND world_test [${tag}])
  set_tests_properties("${name}" PROPERTIES ENVIRONMENT "${ARGN}" TIMEOUT 900 LABELS all)
endfunction()

foreach(language go java node rust tokio)
  file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_LIST_DIR}/${language}/*)
  list(FILTER programs EXCLUDE REGEX "toml$")
  foreach(program IN LISTS programs)
    cmake_path(GET program STEM name)
    poolstat_add_world_test("${language}: ${name}" scene
      POOLSTAT_SCENE=${program} POOLSTAT_TOKIO_PROGRAMS=${tokio_folder}/target/debug)
  endforeach()
endforeach()

file(GLOB programs CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_LIST_DIR}/python/*.py)
foreach(python /usr/bin/python3 ${POOLSTAT_PYTHONS})
  cmake_path(GET python FILENAME version)
  poolstat_add_world_test("${version}: frames" python POOLSTAT_PYTHON=${python})
  foreach(program IN LISTS programs)
    cmake_path(GET program STEM name)
    poolstat_add_world_test("${version}: ${name}" scene POOLSTAT_SCENE=${program} POOLSTAT_PYTHON=${python})
    # These only wait. One at a time from the start, they overlap with the tests that compute.
    set_tests_properties("${version}: ${name}" PROPERTIES RESOURCE_LOCK python COST 100)
  endforeach()
endforeach()
