#pragma nv_diag_suppress declared_but_not_referenced, set_but_not_used
static __device__ inline long index_min(long a, long b) { return a < b ? a : b; }
static __device__ inline long index_max(long a, long b) { return a > b ? a : b; }
static __device__ inline long index_floor(long a, long b) { return a / b - (a % b < 0); }
