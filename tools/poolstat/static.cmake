# The tool's objects, linked again into one file that needs no shared library.
if(BUILD_SHARED_LIBS)
  message(FATAL_ERROR "POOLSTAT_STATIC_TOOL needs BUILD_SHARED_LIBS=OFF")
endif()

add_executable(poolstat_static static_libc.cpp $<TARGET_OBJECTS:poolstat_tool>)
poolstat_configure(poolstat_static)
set_target_properties(poolstat_static PROPERTIES OUTPUT_NAME poolstat-static LINKER_LANGUAGE CXX
                                                 RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(poolstat_static poolstat_tool)

# By file, for the targets would bring their shared dependencies along.
foreach(layer capture diagnose calls render model metrics durable executor reader record)
  if(TARGET poolstat_${layer})
    list(APPEND archives $<TARGET_FILE:poolstat_${layer}>)
  endif()
endforeach()
# libgcc_eh goes before libunwind, which would otherwise take over C++ exceptions.
set(system_archives -lstdc++ -lgcc_eh ${libdw_STATIC_LDFLAGS} ${capstone_STATIC_LDFLAGS} -ldeflate -liberty
  -lunwind-generic -lunwind -llzma -lz -pthread)
if(POOLSTAT_BUILD_DURABLE)
  list(APPEND system_archives -lsqlite3)
endif()

find_library(POOLSTAT_FMT_ARCHIVE libfmt.a)
if(POOLSTAT_FMT_ARCHIVE)
  list(APPEND archives ${POOLSTAT_FMT_ARCHIVE})
else()
  find_package(fmt REQUIRED)
  target_sources(poolstat_static PRIVATE fmt_definitions.cpp)
  target_include_directories(poolstat_static SYSTEM PRIVATE $<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>)
endif()
target_link_libraries(poolstat_static PRIVATE -Wl,--start-group ${archives} ${system_archives} -Wl,--end-group)
target_link_options(poolstat_static PRIVATE -static LINKER:--strip-debug,--gc-sections)

# Capstone has a table of its decoders, in which a null entry means that one is left out. These are 3 MB together.
foreach(processor AArch64 ARM EVM M680X M68K Mips PPC Sparc SystemZ TMS320C64x XCore)
  target_link_options(poolstat_static PRIVATE LINKER:--defsym=${processor}_global_init=0,--defsym=${processor}_option=0)
endforeach()

# static_libc.cpp replaces these. glibc has the linker warn of any other function that would load a shared object.
target_link_options(poolstat_static PRIVATE
  LINKER:--wrap=dlopen,--wrap=dlerror,--wrap=getaddrinfo,--wrap=freeaddrinfo,--fatal-warnings)

if(POOLSTAT_STATIC_TOOL)
  install(TARGETS poolstat_static)
elseif(NOT POOLSTAT_TEST_ALL)
  set_target_properties(poolstat_static PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
