/* A device through CUDA's driver API. It takes `lw_kernels` as PTX, and compiles that for the GPU at hand. */

static int (*lw_cuInit)(unsigned);
static int (*lw_cuDeviceGet)(int *, int);
static int (*lw_cuDevicePrimaryCtxRetain)(void **, int);
static int (*lw_cuCtxPushCurrent)(void *);
static int (*lw_cuCtxPopCurrent)(void **);
static int (*lw_cuCtxSynchronize)(void);
static int (*lw_cuModuleLoadData)(void **, const void *);
static int (*lw_cuModuleGetFunction)(void **, void *, const char *);
static int (*lw_cuMemAlloc)(void **, unsigned long);
static int (*lw_cuMemFree)(void *);
static int (*lw_cuMemcpyHtoD)(unsigned long, const void *, unsigned long);
static int (*lw_cuMemcpyDtoH)(void *, unsigned long, unsigned long);
static int (*lw_cuLaunchKernel)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                                void *, void **, void **);
static int lw_bind_cuda(void *library) {
  return lw_bind(library, &lw_cuInit, "cuInit") && lw_bind(library, &lw_cuDeviceGet, "cuDeviceGet") &&
         lw_bind(library, &lw_cuDevicePrimaryCtxRetain, "cuDevicePrimaryCtxRetain") &&
         lw_bind(library, &lw_cuCtxPushCurrent, "cuCtxPushCurrent_v2") &&
         lw_bind(library, &lw_cuCtxPopCurrent, "cuCtxPopCurrent_v2") &&
         lw_bind(library, &lw_cuCtxSynchronize, "cuCtxSynchronize") &&
         lw_bind(library, &lw_cuModuleLoadData, "cuModuleLoadData") &&
         lw_bind(library, &lw_cuModuleGetFunction, "cuModuleGetFunction") &&
         lw_bind(library, &lw_cuMemAlloc, "cuMemAlloc_v2") && lw_bind(library, &lw_cuMemFree, "cuMemFree_v2") &&
         lw_bind(library, &lw_cuMemcpyHtoD, "cuMemcpyHtoD_v2") &&
         lw_bind(library, &lw_cuMemcpyDtoH, "cuMemcpyDtoH_v2") &&
         lw_bind(library, &lw_cuLaunchKernel, "cuLaunchKernel");
}

enum { lw_CUDA_ERROR_OUT_OF_MEMORY = 2, lw_CUDA_ERROR_NO_DEVICE = 100 };

static void *lw_context, *lw_module;

static const char *lw_cuda_returned(const char *call, int code) {
  return code == lw_CUDA_ERROR_OUT_OF_MEMORY ? lw_device_is_full : lw_returned(call, code);
}

/* The primary context is the one that the program's own CUDA code has too, if there is any. */
static const char *lw_device_open(void) {
  void *library = lw_library("libcuda.so.1");
  const char *failure;
  int device = 0, code;
  if (!library || !lw_bind_cuda(library))
    return lw_give_up("there is no CUDA driver (libcuda.so.1)");
  code = lw_cuInit(0);
  if (code == lw_CUDA_ERROR_NO_DEVICE)
    return lw_give_up("there is no CUDA device");
  failure = lw_returned("cuInit", code);
  failure = failure ? failure : lw_returned("cuDeviceGet", lw_cuDeviceGet(&device, 0));
  return failure ? failure : lw_returned("cuDevicePrimaryCtxRetain", lw_cuDevicePrimaryCtxRetain(&lw_context, device));
}

/* Each GPU that CUDA supports has doubles and denormals, and rounds as IEEE 754 says. */
static const char *lw_device_enter(int needs) {
  const char *failure = lw_context ? 0 : lw_device_open();
  (void)needs;
  return failure ? failure : lw_returned("cuCtxPushCurrent", lw_cuCtxPushCurrent(lw_context));
}

static const char *lw_device_leave(void) {
  void *context;
  return lw_returned("cuCtxPopCurrent", lw_cuCtxPopCurrent(&context));
}

static const char *lw_device_load(void) {
  return lw_module ? 0 : lw_returned("cuModuleLoadData", lw_cuModuleLoadData(&lw_module, lw_kernels));
}

static const char *lw_device_allocate(void **address, long bytes) {
  return lw_cuda_returned("cuMemAlloc", lw_cuMemAlloc(address, (unsigned long)bytes));
}

static const char *lw_device_free(void *address) { return lw_returned("cuMemFree", lw_cuMemFree(address)); }

static const char *lw_device_write(void *address, long offset, const void *from, long bytes) {
  unsigned long to = (unsigned long)address + (unsigned long)offset;
  return lw_returned("cuMemcpyHtoD", lw_cuMemcpyHtoD(to, from, (unsigned long)bytes));
}

static const char *lw_device_read(void *address, long offset, void *to, long bytes) {
  unsigned long from = (unsigned long)address + (unsigned long)offset;
  return lw_returned("cuMemcpyDtoH", lw_cuMemcpyDtoH(to, from, (unsigned long)bytes));
}

static const char *lw_device_find(void **kernel, const char *name) {
  return lw_returned("cuModuleGetFunction", lw_cuModuleGetFunction(kernel, lw_module, name));
}

/* Launches and copies all go to the default stream, which keeps their order. */
static const char *lw_device_launch(void *kernel, const lw_grid *grid) {
  void *values[lw_most_arguments];
  unsigned nth;
  for (nth = 0; nth < grid->count; nth++)
    values[nth] = &grid->arguments[nth].value;
  return lw_cuda_returned("cuLaunchKernel",
                          lw_cuLaunchKernel(kernel, (unsigned)grid->blocks[0], (unsigned)grid->blocks[1],
                                            (unsigned)grid->blocks[2], (unsigned)grid->block[0],
                                            (unsigned)grid->block[1], (unsigned)grid->block[2], 0, 0, values, 0));
}

static const char *lw_device_wait(void) { return lw_returned("cuCtxSynchronize", lw_cuCtxSynchronize()); }
