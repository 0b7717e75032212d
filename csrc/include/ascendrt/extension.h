// ascendrt's objects for extension modules, in C or C++. There is nothing to link against.
//
// Include it after Python.h, and call ascendrtImport() when the module loads. A function that gives
// an int gives 0 on success. After a failure, ascendrtRaise() on that thread sets the exception.
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// A later version only adds members at the end of the table.
#define ASCENDRT_EXTENSION_VERSION 1

// Each keeps its object usable until it is released, also if Python closes or drops that.
typedef struct AscendrtBufferRef AscendrtBufferRef;
typedef struct AscendrtStreamRef AscendrtStreamRef;
typedef struct AscendrtKernelRef AscendrtKernelRef;

// One argument of a launch: a buffer, or else the `size` bytes at `value`.
typedef struct AscendrtArgument {
  const AscendrtBufferRef* buffer;
  const void* value;
  size_t size;
} AscendrtArgument;

struct _object;  // NOLINT(bugprone-reserved-identifier): it is Python's PyObject.

typedef struct AscendrtExtension {
  uint32_t version;

  // These need the GIL. On failure they give null, with the exception set.
  AscendrtBufferRef* (*hold_buffer)(struct _object* buffer);
  AscendrtStreamRef* (*hold_stream)(struct _object* stream);
  AscendrtKernelRef* (*hold_kernel)(struct _object* kernel);
  // A new Buffer of bytes over the same memory.
  struct _object* (*buffer_object)(const AscendrtBufferRef* buffer);
  // Sets the exception for this thread's latest failure, and gives -1.
  int (*raise_error)(void);

  // The rest work on any thread, with the GIL or without. A release takes null too.
  void (*release_buffer)(AscendrtBufferRef* buffer);
  void (*release_stream)(AscendrtStreamRef* stream);
  void (*release_kernel)(AscendrtKernelRef* kernel);
  void* (*buffer_address)(const AscendrtBufferRef* buffer);
  size_t (*buffer_size)(const AscendrtBufferRef* buffer);
  void* (*stream_handle)(const AscendrtStreamRef* stream);
  // Makes the stream's context current on this thread, which the runtime's own calls need.
  int (*bind_thread)(const AscendrtStreamRef* stream);
  // Call it after queuing work that was given the buffer's address, as Buffer.record_stream.
  int (*note_use)(const AscendrtBufferRef* buffer, const AscendrtStreamRef* stream);
  // Uninitialised bytes from the device's allocator, for use on that stream.
  int (*new_buffer)(const AscendrtStreamRef* stream, size_t size, AscendrtBufferRef** buffer);
  // Checks the arguments against the kernel's parameters, and notes the use of each buffer.
  int (*launch)(const AscendrtKernelRef* kernel, const AscendrtStreamRef* stream, uint32_t blocks,
                const AscendrtArgument* arguments, size_t count);
  // For ascendrt/api.h: the loaded runtime's function. `place` starts as 0, and saves the search.
  void (*(*function)(const char* name, int* place))(void);
} AscendrtExtension;

#ifdef Py_PYTHON_H
// All the files of one extension module share it.
__attribute__((weak, visibility("hidden"))) const AscendrtExtension* ascendrt_extension;

// Gives -1, with the exception set, if ascendrt or its runtime cannot be loaded.
static inline int ascendrtImport(void) {
  PyObject* module = PyImport_ImportModule("ascendrt._extension");
  if (!module) return -1;
  Py_DECREF(module);
  ascendrt_extension = (const AscendrtExtension*)PyCapsule_Import("ascendrt._extension.table", 0);
  if (!ascendrt_extension) return -1;
  if (ascendrt_extension->version >= ASCENDRT_EXTENSION_VERSION) return 0;
  PyErr_SetString(PyExc_ImportError, "this module was built with a newer ascendrt");
  return -1;
}

#define ascendrtHoldBuffer (ascendrt_extension->hold_buffer)
#define ascendrtHoldStream (ascendrt_extension->hold_stream)
#define ascendrtHoldKernel (ascendrt_extension->hold_kernel)
#define ascendrtBufferObject (ascendrt_extension->buffer_object)
#define ascendrtRaise (ascendrt_extension->raise_error)
#define ascendrtReleaseBuffer (ascendrt_extension->release_buffer)
#define ascendrtReleaseStream (ascendrt_extension->release_stream)
#define ascendrtReleaseKernel (ascendrt_extension->release_kernel)
#define ascendrtBufferAddress (ascendrt_extension->buffer_address)
#define ascendrtBufferSize (ascendrt_extension->buffer_size)
#define ascendrtStreamHandle (ascendrt_extension->stream_handle)
#define ascendrtBindThread (ascendrt_extension->bind_thread)
#define ascendrtNoteUse (ascendrt_extension->note_use)
#define ascendrtNewBuffer (ascendrt_extension->new_buffer)
#define ascendrtLaunch (ascendrt_extension->launch)
#endif

#ifdef __cplusplus
}
#endif
