/* The support code for threads, whole. */
#ifdef __aarch64__
#include "../../src/target/cpu/runtime/arm_state.c"
#include "../../src/target/cpu/runtime/arm_system.c"
#else
#include "../../src/target/cpu/runtime/x86_state.c"
#include "../../src/target/cpu/runtime/x86_system.c"
#endif

#include "../../src/target/cpu/runtime/core.c"

#include "../../src/target/cpu/runtime/libc.c"

#include "../../src/target/cpu/runtime/process.c"
#include "../../src/target/cpu/runtime/scratch.c"

#include "../../src/target/cpu/runtime/pool.c"
#include "../../src/target/cpu/runtime/threads.c"
