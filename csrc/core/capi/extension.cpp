#include "capi/extension.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <new>

#include "memory/caching_allocator.h"

namespace ascendrt::extension {
namespace {

using Function = void (*)();
using Parameter = AscendrtKernelRef::Parameter;

#define ASCENDRT_NAME(result, name, parameters, arguments) #name,
constexpr std::string_view kNames[] = {ASCENDRT_FUNCTIONS(ASCENDRT_NAME)};
#undef ASCENDRT_NAME

void* (*release_gil)() = nullptr;
void (*restore_gil)(void*) = nullptr;

// The core's locks come before the GIL, and no exception may reach C.
template <typename Work>
int without_gil(Work work) {
  void* const state = release_gil();
  Status status = kOk;
  try {
    status = work();
  } catch (const std::bad_alloc&) {
    status = fail(kOutOfMemory, "the host is out of memory");
  }
  restore_gil(state);
  return status;
}

template <typename Reference>
void release(Reference* reference) {
  without_gil([reference] {
    Error pending = std::move(last_error());  // The caller may be cleaning up after a failure.
    delete reference;
    last_error() = std::move(pending);
    return kOk;
  });
}

Status require_device(const Device& given, const Stream& stream, const std::string& name) {
  if (&given == &stream.device()) return kOk;
  return fail(kValueError, name + " is of device " + std::to_string(given.index()) +
                               ", and the stream of device " +
                               std::to_string(stream.device().index()));
}

Status append(const Parameter& wanted, const AscendrtArgument& given, Stream& stream,
              Arguments& out) {
  if (const AscendrtBufferRef* buffer = given.buffer) {
    if (!wanted.is_pointer) return fail(kTypeError, wanted.label + " takes a value, not a buffer");
    const NumberType has = buffer->element;
    const NumberType needs = wanted.element;
    if (has.kind != kNoNumber && needs.kind != kNoNumber &&
        (has.kind != needs.kind || has.size != needs.size)) {
      return fail(kTypeError, wanted.label + " points to another element type than the buffer has");
    }
    if (buffer->device != &stream.device())
      return require_device(*buffer->device, stream, wanted.label);
    out.append_pointer(reinterpret_cast<uintptr_t>(buffer->data), buffer->memory.get());
    return kOk;
  }
  if (given.value == nullptr || given.size == 0 || given.size > kMostArgumentBytes) {
    return fail(kValueError, wanted.label + " was given neither a buffer nor a value");
  }
  if (wanted.size != 0 && given.size != wanted.size) {
    return fail(kTypeError, wanted.label + " has " + std::to_string(wanted.size) + " bytes, not " +
                                std::to_string(given.size));
  }
  std::memcpy(out.append(given.size, wanted.alignment), given.value, given.size);
  return kOk;
}

// With no signature, a value is aligned by its size, up to 8.
Status pack_unnamed(const Kernel& kernel, Stream& stream, const AscendrtArgument* given,
                    size_t count, Arguments& out) {
  ASCENDRT_TRY(kernel.check_count(count));
  for (size_t at = 0; at < count; ++at) {
    const size_t size = given[at].size | sizeof(void*);
    ASCENDRT_TRY(append({"an argument", true, 0, size & -size}, given[at], stream, out));
    ASCENDRT_TRY(kernel.check_appended(at, out));
  }
  return kOk;
}

Status pack(const AscendrtKernelRef& held, Stream& stream, const AscendrtArgument* given,
            size_t count, Arguments& out) {
  if (!held.has_signature) return pack_unnamed(held.kernel, stream, given, count, out);
  const auto is_passed = [](const Parameter& parameter) { return parameter.supplied == 0; };
  const auto wanted =
      static_cast<size_t>(std::count_if(held.parameters.begin(), held.parameters.end(), is_passed));
  if (count != wanted) {
    return fail(kTypeError, std::string(held.kernel.name()) + " takes " + std::to_string(wanted) +
                                " arguments, not " + std::to_string(count));
  }
  for (const Parameter& parameter : held.parameters) {
    if (is_passed(parameter)) {
      ASCENDRT_TRY(append(parameter, *given++, stream, out));
    } else {
      out.append_pointer(parameter.supplied, nullptr);
    }
  }
  return kOk;
}

int launch(const AscendrtKernelRef* held, const AscendrtStreamRef* on, uint32_t blocks,
           const AscendrtArgument* given, size_t count) {
  return without_gil([&] {
    const Kernel& kernel = held->kernel;
    Stream& stream = *on->stream;
    if (&kernel.binary().device() != &stream.device())
      return require_device(kernel.binary().device(), stream, kernel.name());
    Arguments arguments;
    kernel.start(arguments);
    ASCENDRT_TRY(pack(*held, stream, given, count, arguments));
    ASCENDRT_TRY(kernel.finish(arguments));
    return kernel.launch(stream, blocks, arguments, nullptr);
  });
}

int new_buffer(const AscendrtStreamRef* on, size_t size, AscendrtBufferRef** result) {
  *result = nullptr;
  return without_gil([&] {
    Device& device = on->stream->device();
    Allocation* memory = nullptr;
    if (size != 0)
      ASCENDRT_TRY(CachingAllocator::of(device).allocate(size, on->stream.get(), &memory));
    *result = new AscendrtBufferRef{Ref<Allocation>::adopt(memory), &device,
                                    size != 0 ? memory->data : nullptr, size};
    return kOk;
  });
}

int note_use(const AscendrtBufferRef* buffer, const AscendrtStreamRef* on) {
  return without_gil([&] {
    ASCENDRT_TRY(require_device(*buffer->device, *on->stream, "the buffer"));
    return buffer->memory ? on->stream->record_use(*buffer->memory) : kOk;
  });
}

int bind_thread(const AscendrtStreamRef* on) {
  return without_gil([&] {
    ASCENDRT_TRY(ensure_usable());
    return ASCENDRT_CALL(aclrtSetCurrentContext, on->stream->context());
  });
}

// The table is read at each call, since tracing swaps it.
Function function(const char* name, int* place) {
  int found = __atomic_load_n(place, __ATOMIC_RELAXED);
  if (found == 0) {
    const auto* entry = std::find(std::begin(kNames), std::end(kNames), name);
    if (entry == std::end(kNames)) return nullptr;
    found = static_cast<int>(entry - kNames) + 1;
    __atomic_store_n(place, found, __ATOMIC_RELAXED);
  }
  Function entry = nullptr;
  std::memcpy(static_cast<void*>(&entry),
              reinterpret_cast<const char*>(&api()) + (found - 1) * sizeof entry, sizeof entry);
  return entry;
}

}  // namespace

void fill_table(AscendrtExtension* table, void* (*let_go)(), void (*take_back)(void*)) {
  release_gil = let_go;
  restore_gil = take_back;
  table->version = ASCENDRT_EXTENSION_VERSION;
  table->release_buffer = release;
  table->release_stream = release;
  table->release_kernel = release;
  table->buffer_address = [](const AscendrtBufferRef* buffer) -> void* { return buffer->data; };
  table->buffer_size = [](const AscendrtBufferRef* buffer) { return buffer->size; };
  table->stream_handle = [](const AscendrtStreamRef* on) { return on->stream->handle(); };
  table->bind_thread = bind_thread;
  table->note_use = note_use;
  table->new_buffer = new_buffer;
  table->launch = launch;
  table->function = function;
}

}  // namespace ascendrt::extension
