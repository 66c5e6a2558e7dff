/* A device through OpenCL 1.2. It takes `lw_kernels` as OpenCL C. */

static int (*lw_clGetPlatformIDs)(unsigned, void **, unsigned *);
static int (*lw_clGetDeviceIDs)(void *, unsigned long, unsigned, void **, unsigned *);
static int (*lw_clGetDeviceInfo)(void *, unsigned, unsigned long, void *, unsigned long *);
static void *(*lw_clCreateContext)(const long *, unsigned, void *const *, void *, void *, int *);
static void *(*lw_clCreateCommandQueue)(void *, void *, unsigned long, int *);
static void *(*lw_clCreateProgramWithSource)(void *, unsigned, const char **, const unsigned long *, int *);
static int (*lw_clBuildProgram)(void *, unsigned, void *const *, const char *, void *, void *);
static void *(*lw_clCreateKernel)(void *, const char *, int *);
static void *(*lw_clCreateBuffer)(void *, unsigned long, unsigned long, void *, int *);
static int (*lw_clReleaseMemObject)(void *);
static int (*lw_clReleaseProgram)(void *);
static int (*lw_clReleaseCommandQueue)(void *);
static int (*lw_clEnqueueWriteBuffer)(void *, void *, unsigned, unsigned long, unsigned long, const void *,
                                      unsigned, const void *, void *);
static int (*lw_clEnqueueReadBuffer)(void *, void *, unsigned, unsigned long, unsigned long, void *, unsigned,
                                     const void *, void *);
static int (*lw_clEnqueueCopyBuffer)(void *, void *, void *, unsigned long, unsigned long, unsigned long, unsigned,
                                     const void *, void *);
static int (*lw_clSetKernelArg)(void *, unsigned, unsigned long, const void *);
static int (*lw_clEnqueueNDRangeKernel)(void *, void *, unsigned, const unsigned long *, const unsigned long *,
                                        const unsigned long *, unsigned, const void *, void *);
static int (*lw_clFinish)(void *);
static int lw_bind_opencl(void *library) {
  return lw_bind(library, &lw_clGetPlatformIDs, "clGetPlatformIDs") &&
         lw_bind(library, &lw_clGetDeviceIDs, "clGetDeviceIDs") &&
         lw_bind(library, &lw_clGetDeviceInfo, "clGetDeviceInfo") &&
         lw_bind(library, &lw_clCreateContext, "clCreateContext") &&
         lw_bind(library, &lw_clCreateCommandQueue, "clCreateCommandQueue") &&
         lw_bind(library, &lw_clCreateProgramWithSource, "clCreateProgramWithSource") &&
         lw_bind(library, &lw_clBuildProgram, "clBuildProgram") &&
         lw_bind(library, &lw_clCreateKernel, "clCreateKernel") &&
         lw_bind(library, &lw_clCreateBuffer, "clCreateBuffer") &&
         lw_bind(library, &lw_clReleaseMemObject, "clReleaseMemObject") &&
         lw_bind(library, &lw_clReleaseProgram, "clReleaseProgram") &&
         lw_bind(library, &lw_clReleaseCommandQueue, "clReleaseCommandQueue") &&
         lw_bind(library, &lw_clEnqueueWriteBuffer, "clEnqueueWriteBuffer") &&
         lw_bind(library, &lw_clEnqueueReadBuffer, "clEnqueueReadBuffer") &&
         lw_bind(library, &lw_clEnqueueCopyBuffer, "clEnqueueCopyBuffer") &&
         lw_bind(library, &lw_clSetKernelArg, "clSetKernelArg") &&
         lw_bind(library, &lw_clEnqueueNDRangeKernel, "clEnqueueNDRangeKernel") &&
         lw_bind(library, &lw_clFinish, "clFinish");
}

enum { lw_CL_MEM_OBJECT_ALLOCATION_FAILURE = -4, lw_CL_OUT_OF_HOST_MEMORY = -6, lw_CL_INVALID_BUFFER_SIZE = -61 };
enum { lw_CL_DEVICE_TYPE_CPU = 2, lw_CL_DEVICE_TYPE_GPU = 4, lw_CL_DEVICE_TYPE_ACCELERATOR = 8 };
enum { lw_CL_DEVICE_SINGLE_FP_CONFIG = 0x101B, lw_CL_DEVICE_DOUBLE_FP_CONFIG = 0x1032 };
enum { lw_CL_FP_DENORM = 1, lw_CL_FP_INF_NAN = 2, lw_CL_FP_ROUND_TO_NEAREST = 4 };
enum { lw_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT = 128, lw_CL_CONTEXT_PLATFORM = 0x1084 };
enum { lw_CL_MEM_READ_WRITE = 1, lw_CL_NON_BLOCKING = 0 };

/* This file's kernels. */
static void *lw_program;

/* A buffer may get its memory only when it is first used. */
static const char *lw_opencl_returned(const char *call, int code) {
  int is_full = code == lw_CL_MEM_OBJECT_ALLOCATION_FAILURE || code == lw_CL_OUT_OF_HOST_MEMORY ||
                code == lw_CL_INVALID_BUFFER_SIZE;
  return is_full ? lw_device_is_full : lw_returned(call, code);
}

static const char *lw_device_bind(void) {
  void *library = lw_library("libOpenCL.so.1");
  return library && lw_bind_opencl(library) ? 0 : lw_give_up("there is no OpenCL library (libOpenCL.so.1)");
}

/* Takes a GPU, or else another device, of the first platform that has any, and gives that. With no platform, the loader fails. */
static void *lw_choose_device(void) {
  const unsigned long types[] = {lw_CL_DEVICE_TYPE_GPU, lw_CL_DEVICE_TYPE_ACCELERATOR, lw_CL_DEVICE_TYPE_CPU};
  void *platforms[16], *devices[64];
  unsigned count = 0, found = 0, type, nth;
  if (lw_clGetPlatformIDs(16, platforms, &count))
    return 0;
  for (type = 0; type < 3; type++)
    for (nth = 0; nth < count && nth < 16; nth++)
      if (!lw_clGetDeviceIDs(platforms[nth], types[type], 64, devices, &found)) {
        lw_gpu.device = devices[lw_own_device(lw_min(found, 64))];
        return platforms[nth];
      }
  return 0;
}

static const char *lw_device_open(void) {
  long properties[3] = {lw_CL_CONTEXT_PLATFORM, 0, 0};
  int code;
  properties[1] = (long)lw_choose_device();
  if (!properties[1])
    return lw_give_up("there is no OpenCL device");
  code = lw_clGetDeviceInfo(lw_gpu.device, lw_CL_DEVICE_SINGLE_FP_CONFIG, sizeof lw_gpu.floats, &lw_gpu.floats, 0);
  if (!code)
    code = lw_clGetDeviceInfo(lw_gpu.device, lw_CL_DEVICE_DOUBLE_FP_CONFIG, sizeof lw_gpu.doubles, &lw_gpu.doubles, 0);
  if (code)
    return lw_returned("clGetDeviceInfo", code);
  lw_gpu.context = lw_clCreateContext(properties, 1, &lw_gpu.device, 0, 0, &code);
  if (code)
    return lw_returned("clCreateContext", code);
  lw_gpu.queue = lw_clCreateCommandQueue(lw_gpu.context, lw_gpu.device, 0, &code);
  return lw_returned("clCreateCommandQueue", code);
}

static void lw_device_close(void) { lw_clReleaseCommandQueue(lw_gpu.queue); }

static const char *lw_device_enter(void) { return 0; }

static const char *lw_device_leave(void) { return 0; }

/* Doubles are optional, but exact where there are any. Floats need not be. */
static const char *lw_device_lacks(int needs) {
  const unsigned long exact =
      lw_CL_FP_DENORM | lw_CL_FP_INF_NAN | lw_CL_FP_ROUND_TO_NEAREST | lw_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
  if ((needs & lw_needs_doubles) && !lw_gpu.doubles)
    return "the device has no doubles";
  if ((needs & lw_needs_floats) && (needs & lw_needs_every_bit) && (lw_gpu.floats & exact) != exact)
    return "the device rounds floats otherwise than the host";
  return 0;
}

static const char *lw_device_load(void) {
  const char *source = lw_kernels;
  int rounds = (lw_gpu.floats & lw_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0, code;
  lw_program = lw_clCreateProgramWithSource(lw_gpu.context, 1, &source, 0, &code);
  if (code)
    return lw_returned("clCreateProgramWithSource", code);
  code = lw_clBuildProgram(lw_program, 1, &lw_gpu.device, rounds ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w", 0, 0);
  return lw_returned("clBuildProgram", code);
}

static void lw_device_unload(void) { lw_clReleaseProgram(lw_program); }

static const char *lw_device_allocate(void **address, long bytes) {
  int code;
  *address = lw_clCreateBuffer(lw_gpu.context, lw_CL_MEM_READ_WRITE, (unsigned long)bytes, 0, &code);
  return lw_opencl_returned("clCreateBuffer", code);
}

static const char *lw_device_free(void *address) {
  return lw_returned("clReleaseMemObject", lw_clReleaseMemObject(address));
}

static const char *lw_allocate_staging(long bytes) {
  lw_gpu.staging = (char *)lw_allocate(bytes);
  return lw_gpu.staging ? 0 : lw_host_is_full;
}

static void lw_free_staging(void) { lw_deallocate(lw_gpu.staging); }

/* Copies and launches only join the queue, which keeps their order. */
static const char *lw_device_write(void *address, long offset, const void *from, long bytes) {
  return lw_opencl_returned("clEnqueueWriteBuffer",
                            lw_clEnqueueWriteBuffer(lw_gpu.queue, address, lw_CL_NON_BLOCKING, (unsigned long)offset,
                                                    (unsigned long)bytes, from, 0, 0, 0));
}

static const char *lw_device_read(void *address, long offset, void *to, long bytes) {
  return lw_opencl_returned("clEnqueueReadBuffer",
                            lw_clEnqueueReadBuffer(lw_gpu.queue, address, lw_CL_NON_BLOCKING, (unsigned long)offset,
                                                   (unsigned long)bytes, to, 0, 0, 0));
}

static const char *lw_device_copy(void *to, void *from, long bytes) {
  return lw_opencl_returned("clEnqueueCopyBuffer",
                            lw_clEnqueueCopyBuffer(lw_gpu.queue, from, to, 0, 0, (unsigned long)bytes, 0, 0, 0));
}

static const char *lw_device_find(void **kernel, const char *name) {
  int code;
  *kernel = lw_clCreateKernel(lw_program, name, &code);
  return lw_returned("clCreateKernel", code);
}

/* OpenCL counts the threads of a grid, and not its blocks. */
static const char *lw_device_launch(void *kernel, const lw_grid *grid) {
  unsigned long threads[3], block[3];
  unsigned nth;
  for (nth = 0; nth < grid->count; nth++) {
    int code = lw_clSetKernelArg(kernel, nth, grid->arguments[nth].bytes, &grid->arguments[nth].value);
    if (code)
      return lw_returned("clSetKernelArg", code);
  }
  for (nth = 0; nth < 3; nth++) {
    block[nth] = (unsigned long)grid->block[nth];
    threads[nth] = (unsigned long)grid->blocks[nth] * block[nth];
  }
  return lw_opencl_returned("clEnqueueNDRangeKernel",
                            lw_clEnqueueNDRangeKernel(lw_gpu.queue, kernel, 3, 0, threads, block, 0, 0, 0));
}

static const char *lw_device_wait(void) { return lw_opencl_returned("clFinish", lw_clFinish(lw_gpu.queue)); }
