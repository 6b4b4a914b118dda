# The catalogue of hangs: both demo and test fixture. Every NAME.cpp here becomes the target hang_NAME, and states at
# its top what poolstat must say of it. README.md has the format.
add_custom_target(poolstat_hangs)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(hang_${name} ${source})
  poolstat_configure(hang_${name})
  target_compile_options(hang_${name} PRIVATE -g)
  set_target_properties(hang_${name} PROPERTIES OUTPUT_NAME ${name})
  # The linker drops what is unused, so a sample that includes no header of poolstat has none of its code.
  target_link_options(hang_${name} PRIVATE LINKER:--as-needed)
  set(libraries poolstat::service poolstat::probes)
  if(name MATCHES "^(missed_wakeup|task_waits_for_lock)$")  # ./dev demo builds these, and no further library
    set(libraries poolstat::executor)
  endif()
  target_link_libraries(hang_${name} PRIVATE ${libraries} Threads::Threads rt ${CMAKE_DL_LIBS})
  add_dependencies(poolstat_hangs hang_${name})
endforeach()

foreach(name bystanders plugin)
  add_library(hang_${name} MODULE modules/${name}.cpp)
  poolstat_configure(hang_${name})
  target_compile_options(hang_${name} PRIVATE -g)
  target_link_libraries(hang_${name} PRIVATE Threads::Threads)
  add_dependencies(poolstat_hangs hang_${name})
endforeach()
target_compile_definitions(hang_plugin_unload PRIVATE PLUGIN_PATH="$<TARGET_FILE:hang_plugin>")
add_dependencies(hang_plugin_unload hang_plugin)
