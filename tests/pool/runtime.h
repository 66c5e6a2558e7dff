/* The support code for threads, whole. */
#ifdef __aarch64__
#include "../../crates/codegen/src/cpu/runtime/arm_state.c"
#include "../../crates/codegen/src/cpu/runtime/arm_system.c"
#else
#include "../../crates/codegen/src/cpu/runtime/x86_state.c"
#include "../../crates/codegen/src/cpu/runtime/x86_system.c"
#endif

#include "../../crates/codegen/src/cpu/runtime/core.c"

#include "../../crates/codegen/src/cpu/runtime/libc.c"

#include "../../crates/codegen/src/cpu/runtime/process.c"
#include "../../crates/codegen/src/cpu/runtime/scratch.c"

#include "../../crates/codegen/src/cpu/runtime/pool.c"
#include "../../crates/codegen/src/cpu/runtime/threads.c"
