// Loads the plug-in, uses it and unloads it; then loads it again, and lets it hang.
#include <dlfcn.h>
#include <sys/prctl.h>

#include <cstdio>
#include <initializer_list>

int main(int count, char** words) {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  for (const bool hang : {false, true}) {
    void* plugin = count == 2 ? dlopen(words[1], RTLD_NOW | RTLD_LOCAL) : nullptr;
    if (plugin == nullptr) {
      std::fputs("cannot load the plug-in\n", stderr);
      return 1;
    }
    if (reinterpret_cast<int (*)(bool)>(dlsym(plugin, "work"))(hang) != 42) return 1;
    dlclose(plugin);
  }
}
