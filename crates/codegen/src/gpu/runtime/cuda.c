/* A device through CUDA's driver API. It takes `lw_kernels` as PTX, and compiles that for the GPU at hand. */

static int (*lw_cuInit)(unsigned);
static int (*lw_cuDeviceGetCount)(int *);
static int (*lw_cuDeviceGet)(int *, int);
static int (*lw_cuDevicePrimaryCtxRetain)(void **, int);
static int (*lw_cuCtxPushCurrent)(void *);
static int (*lw_cuCtxPopCurrent)(void **);
static int (*lw_cuStreamCreate)(void **, unsigned);
static int (*lw_cuStreamDestroy)(void *);
static int (*lw_cuStreamSynchronize)(void *);
static int (*lw_cuModuleLoadData)(void **, const void *);
static int (*lw_cuModuleUnload)(void *);
static int (*lw_cuModuleGetFunction)(void **, void *, const char *);
static int (*lw_cuMemAlloc)(void **, unsigned long);
static int (*lw_cuMemFree)(void *);
static int (*lw_cuMemHostAlloc)(char **, unsigned long, unsigned);
static int (*lw_cuMemFreeHost)(void *);
static int (*lw_cuMemcpyHtoDAsync)(unsigned long, const void *, unsigned long, void *);
static int (*lw_cuMemcpyDtoHAsync)(void *, unsigned long, unsigned long, void *);
static int (*lw_cuMemcpyDtoDAsync)(void *, void *, unsigned long, void *);
static int (*lw_cuLaunchKernel)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                                void *, void **, void **);
static int lw_bind_cuda(void *library) {
  return lw_bind(library, &lw_cuInit, "cuInit") && lw_bind(library, &lw_cuDeviceGetCount, "cuDeviceGetCount") &&
         lw_bind(library, &lw_cuDeviceGet, "cuDeviceGet") &&
         lw_bind(library, &lw_cuDevicePrimaryCtxRetain, "cuDevicePrimaryCtxRetain") &&
         lw_bind(library, &lw_cuCtxPushCurrent, "cuCtxPushCurrent_v2") &&
         lw_bind(library, &lw_cuCtxPopCurrent, "cuCtxPopCurrent_v2") &&
         lw_bind(library, &lw_cuStreamCreate, "cuStreamCreate") &&
         lw_bind(library, &lw_cuStreamDestroy, "cuStreamDestroy_v2") &&
         lw_bind(library, &lw_cuStreamSynchronize, "cuStreamSynchronize") &&
         lw_bind(library, &lw_cuModuleLoadData, "cuModuleLoadData") &&
         lw_bind(library, &lw_cuModuleUnload, "cuModuleUnload") &&
         lw_bind(library, &lw_cuModuleGetFunction, "cuModuleGetFunction") &&
         lw_bind(library, &lw_cuMemAlloc, "cuMemAlloc_v2") && lw_bind(library, &lw_cuMemFree, "cuMemFree_v2") &&
         lw_bind(library, &lw_cuMemHostAlloc, "cuMemHostAlloc") && lw_bind(library, &lw_cuMemFreeHost, "cuMemFreeHost") &&
         lw_bind(library, &lw_cuMemcpyHtoDAsync, "cuMemcpyHtoDAsync_v2") &&
         lw_bind(library, &lw_cuMemcpyDtoHAsync, "cuMemcpyDtoHAsync_v2") &&
         lw_bind(library, &lw_cuMemcpyDtoDAsync, "cuMemcpyDtoDAsync_v2") &&
         lw_bind(library, &lw_cuLaunchKernel, "cuLaunchKernel");
}

enum { lw_CUDA_ERROR_OUT_OF_MEMORY = 2, lw_CUDA_ERROR_NO_DEVICE = 100, lw_CUDA_ERROR_UNSUPPORTED_PTX_VERSION = 222 };
enum { lw_CU_STREAM_NON_BLOCKING = 1 };

/* This file's kernels. */
static void *lw_module;

static const char *lw_cuda_returned(const char *call, int code) {
  return code == lw_CUDA_ERROR_OUT_OF_MEMORY ? lw_device_is_full : lw_returned(call, code);
}

static const char *lw_device_bind(void) {
  void *library = lw_library("libcuda.so.1");
  return library && lw_bind_cuda(library) ? 0 : lw_give_up("there is no CUDA driver (libcuda.so.1)");
}

static const char *lw_device_enter(void) { return lw_returned("cuCtxPushCurrent", lw_cuCtxPushCurrent(lw_gpu.context)); }

static const char *lw_device_leave(void) {
  void *context;
  return lw_returned("cuCtxPopCurrent", lw_cuCtxPopCurrent(&context));
}

/* The primary context is the one that the program's own CUDA code has too, if there is any. Our stream does not wait for that code. */
static const char *lw_device_open(void) {
  int device = 0, count = 0, code = lw_cuInit(0);
  if (code == lw_CUDA_ERROR_NO_DEVICE)
    return lw_give_up("there is no CUDA device");
  if (!lw_returned("cuInit", code) && !lw_returned("cuDeviceGetCount", lw_cuDeviceGetCount(&count)) &&
      !lw_returned("cuDeviceGet", lw_cuDeviceGet(&device, (int)lw_own_device(count))) &&
      !lw_returned("cuDevicePrimaryCtxRetain", lw_cuDevicePrimaryCtxRetain(&lw_gpu.context, device)) && !lw_device_enter()) {
    lw_returned("cuStreamCreate", lw_cuStreamCreate(&lw_gpu.queue, lw_CU_STREAM_NON_BLOCKING));
    lw_device_leave();
  }
  return lw_trouble();
}

static void lw_device_close(void) { lw_cuStreamDestroy(lw_gpu.queue); }

/* Each GPU that CUDA supports has doubles and denormals, and rounds as IEEE 754 says. */
static const char *lw_device_lacks(int needs) { return (void)needs, (const char *)0; }

/* nvcc stamps its PTX with its own version, which older drivers refuse. Our kernels need no more than 6.3, the first that
 * has nvcc's oldest GPU. The driver checks that. */
static int lw_load_as_older(void) {
  char *text = (char *)lw_allocate(sizeof lw_kernels), *at;
  int code;
  if (!text)
    return lw_CUDA_ERROR_OUT_OF_MEMORY;
  __builtin_memcpy(text, lw_kernels, sizeof lw_kernels);
  at = __builtin_strstr(text, ".version ");
  __builtin_memcpy(at, ".version 6.3", 12);
  for (at += 12; *at != '\n'; at++)
    *at = ' ';
  code = lw_cuModuleLoadData(&lw_module, text);
  lw_deallocate(text);
  return code;
}

static const char *lw_device_load(void) {
  const int code = lw_cuModuleLoadData(&lw_module, lw_kernels);
  return lw_returned("cuModuleLoadData", code == lw_CUDA_ERROR_UNSUPPORTED_PTX_VERSION ? lw_load_as_older() : code);
}

static void lw_device_unload(void) { lw_cuModuleUnload(lw_module); }

static const char *lw_device_allocate(void **address, long bytes) {
  return lw_cuda_returned("cuMemAlloc", lw_cuMemAlloc(address, (unsigned long)bytes));
}

static const char *lw_device_free(void *address) { return lw_returned("cuMemFree", lw_cuMemFree(address)); }

/* Pinned memory, which the device reads and writes by itself while the host goes on. */
static const char *lw_allocate_staging(long bytes) {
  return lw_returned("cuMemHostAlloc", lw_cuMemHostAlloc(&lw_gpu.staging, (unsigned long)bytes, 0));
}

static void lw_free_staging(void) { lw_cuMemFreeHost(lw_gpu.staging); }

/* Copies and launches only join the queue, which keeps their order. */
static const char *lw_device_write(void *address, long offset, const void *from, long bytes) {
  unsigned long to = (unsigned long)address + (unsigned long)offset;
  return lw_returned("cuMemcpyHtoDAsync", lw_cuMemcpyHtoDAsync(to, from, (unsigned long)bytes, lw_gpu.queue));
}

static const char *lw_device_read(void *address, long offset, void *to, long bytes) {
  unsigned long from = (unsigned long)address + (unsigned long)offset;
  return lw_returned("cuMemcpyDtoHAsync", lw_cuMemcpyDtoHAsync(to, from, (unsigned long)bytes, lw_gpu.queue));
}

static const char *lw_device_copy(void *to, void *from, long bytes) {
  return lw_returned("cuMemcpyDtoDAsync", lw_cuMemcpyDtoDAsync(to, from, (unsigned long)bytes, lw_gpu.queue));
}

static const char *lw_device_find(void **kernel, const char *name) {
  return lw_returned("cuModuleGetFunction", lw_cuModuleGetFunction(kernel, lw_module, name));
}

static const char *lw_device_launch(void *kernel, const lw_grid *grid) {
  void *values[lw_most_arguments];
  unsigned nth;
  for (nth = 0; nth < grid->count; nth++)
    values[nth] = &grid->arguments[nth].value;
  return lw_cuda_returned("cuLaunchKernel",
                          lw_cuLaunchKernel(kernel, (unsigned)grid->blocks[0], (unsigned)grid->blocks[1],
                                            (unsigned)grid->blocks[2], (unsigned)grid->block[0], (unsigned)grid->block[1],
                                            (unsigned)grid->block[2], 0, lw_gpu.queue, values, 0));
}

static const char *lw_device_wait(void) { return lw_returned("cuStreamSynchronize", lw_cuStreamSynchronize(lw_gpu.queue)); }
