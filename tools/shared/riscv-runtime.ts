/**
 * What a C program needs where there is no C library. It uses Linux's system calls, which QEMU serves, and all but
 * `_start` are weak, so a program may bring its own.
 */
export const RISCV_RUNTIME = String.raw`typedef __SIZE_TYPE__ size_t;
#define WEAK __attribute__((weak, optimize("no-tree-loop-distribute-patterns")))
#ifdef __riscv_32e
#define CALL_NUMBER "t0"
#else
#define CALL_NUMBER "a7"
#endif

static long call(long number, long first, long second, long third) {
  register long a0 __asm__("a0") = first, a1 __asm__("a1") = second, a2 __asm__("a2") = third;
  register long which __asm__(CALL_NUMBER) = number;
  __asm__ volatile("ecall" : "+r"(a0) : "r"(a1), "r"(a2), "r"(which) : "memory");
  return a0;
}

WEAK long read(int file, void *bytes, size_t count) { return call(63, file, (long)bytes, count); }
WEAK long write(int file, const void *bytes, size_t count) { return call(64, file, (long)bytes, count); }

/* A status keeps only its low byte, so 256 failures would pass. */
WEAK void exit(int status) {
  for (;;) call(93, status < 0 || status > 125 ? 125 : status, 0, 0);
}

WEAK void *memset(void *to, int byte, size_t count) {
  while (count--) ((char *)to)[count] = byte;
  return to;
}

WEAK void *memcpy(void *to, const void *from, size_t count) {
  while (count--) ((char *)to)[count] = ((const char *)from)[count];
  return to;
}

int main(int, char **);
extern void (*__init_array_start[])(void), (*__init_array_end[])(void);

__attribute__((used)) static void enter(long *stack) {
  for (void (**constructor)(void) = __init_array_start; constructor < __init_array_end; constructor++) (*constructor)();
  exit(main(stack[0], (char **)(stack + 1)));
}

__asm__(".pushsection .text.start, \"ax\"; .globl _start; _start:"
        ".option push; .option norelax; la gp, __global_pointer$; .option pop; mv a0, sp; call enter; .popsection");
`;
