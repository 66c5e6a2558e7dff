#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
static inline long index_min(long a, long b) { return a < b ? a : b; }
static inline long index_max(long a, long b) { return a > b ? a : b; }
static inline long index_floor(long a, long b) { return a / b - (a % b < 0); }
