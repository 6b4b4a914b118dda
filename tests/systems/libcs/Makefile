# Builds the samples for other C libraries. `run` calls it from the project's root, and sets CACHE and OUT.
#
# Each sample is compiled once for glibc, against the oldest version that it can use, and once for musl. A dynamic
# program finds its loader and its libraries in $(OUT)/library, a link that `run` points at one C library after another.

here := tests/systems/libcs
sources := $(wildcard samples/hangs/*.cpp)
instrumented := $(basename $(notdir $(shell grep -l 'include.*poolstat/' $(sources))))
plain := $(filter-out $(instrumented),$(basename $(notdir $(sources)))) waits other_waits
vpath %.cpp samples/hangs samples/hangs/modules tests/targets
.SECONDARY:

# conda-forge builds its libstdc++ for glibc 2.17, so that it needs little of any C library.
conda := $(CACHE)/libstdcxx12
gcc_files := $(firstword $(wildcard $(conda)/lib/gcc/x86_64-conda-linux-gnu/*))
cxx_headers := $(addprefix -isystem $(gcc_files)/include/,c++ c++/x86_64-conda-linux-gnu) \
               -isystem $(shell g++ -print-file-name=include)
sysroot = $(CACHE)/sysroot$(1)/x86_64-conda-linux-gnu/sysroot
musl := /usr/lib/x86_64-linux-musl

compile := ccache g++ -std=c++20 -O2 -g -DNDEBUG -fPIC -pthread -MMD -nostdinc $(cxx_headers) -Isamples/hangs \
           -DPLUGIN_PATH='"$(OUT)/samples/libhang_plugin.so"'
for_glibc = -isystem $(call sysroot,$(1))/usr/include
added_in_2.30 := -include sys/syscall.h '-Dgettid()=pid_t(syscall(SYS_gettid))'
for_musl := -isystem /usr/include/x86_64-linux-musl -isystem $(call sysroot,2.17)/usr/include \
            -include $(here)/libstdcxx_on_musl.hpp

dynamic := -Wl,--dynamic-linker=$(OUT)/library/ld.so,-rpath,$(OUT)/library,--disable-new-dtags,--build-id
link_glibc = g++ --sysroot=$(call sysroot,$(1)) $(addprefix -B$(call sysroot,$(1))/,usr/lib64 lib64) -L$(conda)/lib \
             -L$(call sysroot,$(1))/usr/lib64 -L$(gcc_files) $(dynamic) -Wl,-rpath,$(conda)/lib,--as-needed -pthread
# libstdc++ refers to these weakly, which takes nothing from an archive.
thread_calls := once key_create key_delete getspecific setspecific create join detach mutex_lock mutex_unlock \
                cond_wait cond_signal cond_broadcast cond_destroy rwlock_rdlock rwlock_wrlock rwlock_unlock
link_musl := musl-gcc -Wl,--eh-frame-hdr,--build-id,--gc-sections $(addprefix -u pthread_,$(thread_calls))
# It also uses two names that musl does not export. Without the first it takes a program for one without threads.
# The second formats dates, which no sample does.
hidden_names := -Wl,--defsym=__pthread_key_create=1,--defsym=__strftime_l=0
musl_runtime := $(addprefix $(gcc_files)/,libstdc++.a libgcc_eh.a)

all: plain instrumented
plain: $(foreach build,glibc musl musl-static,$(addprefix $(OUT)/$(build)/,$(plain))) \
       $(OUT)/glibc/libhang_plugin.so $(OUT)/musl/libhang_plugin.so
instrumented: $(addprefix $(OUT)/glibc/,$(instrumented))

# poolstat's own libraries, each as one file. No sample uses the parts of the service that need other libraries.
libraries := lib/record lib/executor lib/service probes
with_poolstat := $(call for_glibc,2.28) -Ilib $(addprefix -I,lib/executor/include lib/service/include probes/include)
sources_in = $(filter-out %/config_file.cpp %/config_watcher.cpp %/monitoring.cpp,$(sort $(shell find $(1) -name '*.cpp')))
library_objects := $(patsubst %,$(OUT)/objects/2.28/%.o,$(subst /,-,$(libraries)))

$(library_objects): $(OUT)/objects/2.28/%.o:
	@mkdir -p $(@D)
	printf '#include "%s"\n' $(call sources_in,$(subst -,/,$*)) >$(@:.o=.cpp)
	$(compile) $(with_poolstat) -O1 -Wno-subobject-linkage -iquote . -c $(@:.o=.cpp) -o $@
$(OUT)/objects/2.28/%.o: %.cpp
	@mkdir -p $(@D) $(OUT)/glibc
	$(compile) $(with_poolstat) $(added_in_2.30) -c $< -o $@
$(addprefix $(OUT)/glibc/,$(instrumented)): $(OUT)/glibc/%: $(OUT)/objects/2.28/%.o $(library_objects)
	$(call link_glibc,2.28) $^ -lrt -ldl -o $@

$(OUT)/objects/2.17/%.o: added_since_2.17 := $(added_in_2.30)
$(OUT)/objects/2.17/file_lock.o: added_since_2.17 += -DF_OFD_SETLKW=38
$(OUT)/objects/2.17/%.o: %.cpp
	@mkdir -p $(@D) $(OUT)/glibc
	$(compile) $(call for_glibc,2.17) $(added_since_2.17) -c $< -o $@
$(OUT)/objects/musl/%.o: %.cpp $(here)/libstdcxx_on_musl.hpp
	@mkdir -p $(@D) $(OUT)/musl $(OUT)/musl-static
	$(compile) $(for_musl) -c $< -o $@

$(addprefix $(OUT)/glibc/,$(plain)): $(OUT)/glibc/%: $(OUT)/objects/2.17/%.o
	$(call link_glibc,2.17) $^ -lrt -ldl -o $@
$(OUT)/glibc/libhang_plugin.so: $(OUT)/objects/2.17/plugin.o
	$(call link_glibc,2.17) -shared $^ -o $@
$(OUT)/musl/libhang_plugin.so: $(OUT)/objects/musl/plugin.o
	$(link_musl) -shared $(hidden_names) $^ $(musl_runtime) -o $@
$(OUT)/musl/%: $(OUT)/objects/musl/%.o
	$(link_musl) $(dynamic) $(hidden_names) $^ $(musl_runtime) -o $@
$(OUT)/musl-static/%: $(OUT)/objects/musl/%.o
	$(link_musl) -static $^ $(musl_runtime) -o $@

-include $(wildcard $(OUT)/objects/*/*.d)
