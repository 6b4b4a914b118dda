# Fails if a file includes what its layer may not use. Usage: cmake -DROOT=FOLDER -P CheckLayers.cmake
#
# Each row is a folder, and how the includes that it may use start. Its own headers and the system's are always
# allowed. docs/architecture.md has the same table in words.
cmake_minimum_required(VERSION 3.22)

set(layers
  "lib/record"
  "lib/executor    record/"
  "probes          executor/ record/"
  "lib/metrics     record/"
  "lib/service     executor/ record/ metrics/ nlohmann/"
  "lib/durable     executor/ record/ sqlite3.h libpq-fe.h"
  "lib/model       record/contents.hpp"
  "lib/capture     model/ record/ libunwind.h elfutils/ dwarf.h gelf.h libelf.h libdeflate.h zlib.h capstone.h libiberty/"
  "lib/calls       model/"
  "lib/diagnose    model/ calls/ fmt/"
  "lib/render      model/ fmt/ nlohmann/"
  "tools/poolstat  model/ capture/ diagnose/ render/ metrics/ durable/ CLI/ httplib.h fmt/ nlohmann/")

# Each row is a subfolder of a layer, and what else of that layer it may use. The files at the top of a layer put its
# parts together, and may use them all.
set(parts
  "capture/procfs"
  "capture/memory    procfs/"
  "capture/arch      memory/"
  "capture/elf       procfs/ memory/ arch/"
  "capture/symbols   procfs/ arch/ elf/"
  "capture/unwind    procfs/ arch/ elf/ symbols/"
  "capture/waits     procfs/ memory/ arch/ elf/ symbols/"
  "capture/ipc       procfs/ waits/"
  "capture/code      arch/"
  "capture/objects   memory/ arch/ elf/ symbols/ code/"
  "capture/state     arch/ elf/ symbols/ unwind/ code/ objects/"
  "capture/runtimes  procfs/ memory/ arch/ elf/ symbols/ unwind/ waits/"
  "capture/records   procfs/"
  "diagnose/threads"
  "diagnose/progress threads/"
  "diagnose/graph    threads/ progress/"
  "diagnose/text     threads/ progress/ graph/"
  "diagnose/rules    threads/ progress/ graph/ text/"
  "render/html       html.hpp page.hpp text_parts.hpp timeline.hpp"
  "executor/os"
  "executor/timer    os/ task/ pool.hpp"
  "executor/task     os/ timer/ worker/ pool.hpp"
  "executor/worker   os/ task/ queue/ pool.hpp"
  "executor/queue    os/ task/ worker/ pool.hpp"
  "executor/async    os/ task/ queue/ worker/ pool.hpp overrun.hpp")
set(system_folders arpa linux netinet sys)
set(system_headers cpuid cxxabi dirent dlfcn elf endian fcntl link malloc netdb poll pthread sched semaphore signal
                   spawn termios unistd unwind x86intrin)
list(JOIN system_folders | system_folders)
list(JOIN system_headers | system_headers)

# A public header counts as one of the layer that holds it.
function(place_of header result)
  file(GLOB found RELATIVE ${ROOT} ${ROOT}/lib/*/include/${header} ${ROOT}/probes/include/${header})
  string(REGEX REPLACE "^(lib/)?([a-z]+)/include/.*" "\\2/" layer "${found}")
  set(${result} "${layer}${header}" PARENT_SCOPE)
endfunction()

foreach(row IN LISTS parts)
  separate_arguments(row UNIX_COMMAND "${row}")
  list(POP_FRONT row part)
  cmake_path(GET part FILENAME own)
  list(APPEND row ${own}/)
  list(JOIN row | allowed_in_${part})
endforeach()

function(check_part file lines)
  if(file MATCHES "/include/" OR NOT file MATCHES "^lib/(([a-z]+)/[a-z_]+)/")
    return()
  endif()
  set(part ${CMAKE_MATCH_1})
  set(layer ${CMAKE_MATCH_2})
  if(NOT DEFINED allowed_in_${part})
    message(SEND_ERROR "lib/${part} is not in the table of parts")
    return()
  endif()
  list(FILTER lines INCLUDE REGEX "[<\"]${layer}/")
  list(FILTER lines EXCLUDE REGEX "[<\"]${layer}/(${allowed_in_${part}})")
  foreach(line IN LISTS lines)
    message(SEND_ERROR "${file} may not ${line}: see the parts in docs/architecture.md")
  endforeach()
endfunction()

function(check file allowed)
  file(STRINGS ${ROOT}/${file} lines REGEX "^ *# *include")
  check_part(${file} "${lines}")
  foreach(line IN LISTS lines)
    string(REGEX REPLACE "^[^<\"]*[<\"]([^>\"]*).*" "\\1" header "${line}")
    place_of(${header} place)
    if(line MATCHES "<([a-z_]+|(${system_folders})/.*|(${system_headers})\\.h)>")
      continue()
    elseif(file STREQUAL "lib/executor/include/poolstat/asio.hpp" AND header MATCHES "^(boost/)?asio/")
      continue()  # no file of the library includes this header, so only a program that does needs asio
    elseif(header STREQUAL "poolstat/asio.hpp")
      message(SEND_ERROR "${file} may not include ${header}: poolstat must build without asio")
    elseif(file MATCHES "/include/" AND NOT header MATCHES "^poolstat/")
      message(SEND_ERROR "${file} is public, and may not include ${header}")
    elseif(header MATCHES "\\.\\." OR NOT (place MATCHES "^(${allowed})" OR line MATCHES "\"[a-z_]+\\.hpp\""))
      message(SEND_ERROR "${file} may not include ${header}: see the layers in docs/architecture.md")
    endif()
  endforeach()
endfunction()

file(GLOB unlisted RELATIVE ${ROOT} ${ROOT}/lib/*)
foreach(row IN LISTS layers)
  separate_arguments(row UNIX_COMMAND "${row}")
  list(POP_FRONT row folder)
  list(REMOVE_ITEM unlisted ${folder})
  cmake_path(GET folder FILENAME own)
  list(APPEND row ${own}/)
  list(JOIN row | allowed)
  file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/${folder}/*.cpp ${ROOT}/${folder}/*.hpp)
  foreach(file IN LISTS files)
    check(${file} "${allowed}")
  endforeach()
endforeach()
if(unlisted)
  message(SEND_ERROR "${unlisted} is not in the table of layers")
endif()
