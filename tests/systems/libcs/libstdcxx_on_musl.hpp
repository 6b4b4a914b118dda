// Debian has no C++ library for musl. This gives the headers of glibc's libstdc++ what they take from glibc's own.
#pragma once

#include <locale.h>

#define __GLIBC_PREREQ(major, minor) 0
#define _GLIBCXX_GTHREAD_USE_WEAK 0

using __locale_t = locale_t;

// The bits of each character class in the table behind __ctype_b_loc(), which musl has too.
enum {
  _ISblank = 1,
  _IScntrl = 2,
  _ISpunct = 4,
  _ISupper = 0x100,
  _ISlower = 0x200,
  _ISalpha = 0x400,
  _ISdigit = 0x800,
  _ISxdigit = 0x1000,
  _ISspace = 0x2000,
  _ISprint = 0x4000,
};
