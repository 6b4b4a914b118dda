// A 32-bit program that says "ready" and pauses. It needs no 32-bit libraries.
enum { call_write = 4, call_alarm = 27, call_pause = 29 };

static void call(int number, int first, const char* second, int third) {
  __asm__ volatile("int $0x80" : "+a"(number) : "b"(first), "c"(second), "d"(third) : "memory");
}

void _start(void) {
  call(call_alarm, 600, 0, 0);
  call(call_write, 1, "ready\n", 6);
  for (;;) call(call_pause, 0, 0, 0);
}
