#include "host/check/reports.h"

#include <cinttypes>

#include "host/base/call.h"

namespace ascendrt::host::check {
namespace {

const char* verb(Use use) {
  return use == Use::kRead ? "reads" : use == Use::kWrite ? "writes" : "atomically updates";
}

// `words` and the line, or nothing where that is not known.
std::string with_line(const char* words, const Origin& origin) {
  const std::string line = line_of(origin);
  return line.empty() ? line : words + line;
}

// "kernel add on stream 2 writes at add.cpp:7, queued at main.py:30"
std::string describe(const Access& access) {
  const Operation& operation = *access.operation;
  std::string text = operation.what;
  text += operation.stream != nullptr ? format(" on stream %d ", operation.stream_id) : " ";
  text += verb(access.use);
  const std::string line = source_line(access.site, operation.binary.get());
  if (!line.empty()) text += " at " + line;
  return text +
         with_line(operation.stream != nullptr ? ", queued at " : ", called at ", operation.origin);
}

// "the device buffer of 64 bytes at 0x1000 (allocated at main.py:3)"
std::string describe(const Allocation& allocation) {
  std::string text = allocation.place.is_device()
                         ? format("the buffer on device %d", allocation.place.device->index())
                         : "the pinned host buffer";
  text += format(" of %zu bytes at %#" PRIxPTR, allocation.size, allocation.begin);
  const std::string line = with_line(" (allocated at ", allocation.allocated_at);
  return line.empty() ? text : text + line + ")";
}

std::string describe_free(const Allocation& allocation) {
  const std::string line = with_line("it is freed at ", allocation.freed_at);
  return line.empty() ? "it is freed by the host" : line;
}

// The same source lines make the same finding, as in a loop.
std::string key_of(const Access& access) {
  const Operation& operation = *access.operation;
  return line_of(operation.origin) + format(" %p %p %u;", static_cast<const void*>(operation.what),
                                            access.site.where, access.site.line);
}

bool claim(Kind kind, const Access& access, const Access* other = nullptr) {
  if (access.operation->reported || is_ignored(kind)) return false;
  access.operation->reported = true;
  if (other != nullptr) other->operation->reported = true;
  return is_first_report(kind, key_of(access) + (other != nullptr ? key_of(*other) : ""));
}

// The finding says more than the fault that such an access may go on to cause.
bool claim_invalid(Kind kind, const Access& access) {
  if (access.operation->stream != nullptr && !access.operation->ended && !is_ignored(kind)) {
    model().streams[access.operation->stream].fault_is_explained = are_fetched();
  }
  return claim(kind, access);
}

void tell(Kind kind, const std::string& headline, std::initializer_list<std::string> parties,
          const std::string& fix) {
  std::string text = headline;
  for (const std::string& party : parties) text += "\n  " + party;
  deliver(kind, text + "\n  fix: " + fix);
}

}  // namespace

std::string place(const Allocation& allocation, size_t offset) {
  return format("offset %td of ", static_cast<ptrdiff_t>(offset)) + describe(allocation);
}

void report_race(const Allocation& allocation, size_t offset, const Access& earlier,
                 const Access& later) {
  // Told in the order of submission, whichever ran first.
  const bool swapped = later.operation->serial < earlier.operation->serial;
  const Access& first = swapped ? later : earlier;
  const Access& second = swapped ? earlier : later;
  if (!claim(Kind::kRace, second, &first)) return;
  const int from = first.operation->stream_id, to = second.operation->stream_id;
  std::string fix = format(
      "make stream %d wait for stream %d first (Stream.wait, or aclrtRecordEvent and "
      "aclrtStreamWaitEvent)",
      to, from);
  if (second.operation->stream == nullptr) {
    fix = format("a synchronous call waits for no stream: synchronize stream %d before it", from);
  } else if (first.operation->serial == second.operation->serial) {
    fix = "order these branches of the graph with an event while capturing";
  }
  tell(Kind::kRace, "nothing orders two accesses to " + place(allocation, offset),
       {describe(first), describe(second)}, fix);
}

void report_block_race(const Allocation& allocation, size_t offset, const Access& earlier,
                       const Access& later) {
  if (!claim(Kind::kRace, later)) return;
  const bool both_write = earlier.use == later.use;
  tell(Kind::kRace,
       (both_write ? "two blocks of one launch write different values to "
                   : "one block of a launch writes while another accumulates into ") +
           place(allocation, offset),
       {format("block %u of ", earlier.turn.block) + describe(earlier),
        format("block %u of ", later.turn.block) + describe(later)},
       both_write ? "give each block bytes of its own (DataCopy writes whole 32-byte blocks), add "
                    "atomically, or put SyncAll between the writes"
                  : "put SyncAll between them, or set the initial values before the launch");
}

void report_changed_source(const Allocation& allocation, size_t offset, const Access& copy) {
  if (!claim(Kind::kRace, copy)) return;
  const std::string noticed = with_line("the host writes it before ", current_origin());
  tell(Kind::kRace, "a copy's source was changed too early, from " + place(allocation, offset),
       {describe(copy), noticed.empty() ? "the host writes it with no wait between" : noticed},
       format("wait for stream %d, or for an event recorded after the copy, before changing pinned "
              "memory",
              copy.operation->stream_id));
}

void report_early_free(const Allocation& allocation, size_t offset, const Access& use) {
  if (!claim_invalid(Kind::kUseAfterFree, use)) return;
  tell(Kind::kUseAfterFree, "memory is freed while queued work uses " + place(allocation, offset),
       {describe(use), describe_free(allocation)},
       allocation.pooled
           ? "pass the Buffer itself, or call record_stream after queuing work on its address"
           : format("a free waits for no stream: synchronize stream %d before it",
                    use.operation->stream_id));
}

void report_use_after_free(const Allocation& allocation, uintptr_t address, const Access& use) {
  if (!claim_invalid(Kind::kUseAfterFree, use)) return;
  tell(Kind::kUseAfterFree,
       "freed memory is used at " + place(allocation, address - allocation.begin),
       {describe_free(allocation), describe(use)},
       "keep the memory for as long as work is given its address");
}

void report_out_of_bounds(const Allocation& nearest, uintptr_t address, size_t size,
                          const Access& use) {
  if (!claim_invalid(Kind::kOutOfBounds, use)) return;
  const std::string miss =
      address < nearest.begin
          ? format("starts %zu bytes before it", nearest.begin - address)
          : format("ends %zu bytes past its end", address + size - nearest.end());
  tell(Kind::kOutOfBounds,
       format("an access of %zu bytes at ", size) + place(nearest, address - nearest.begin) + " " +
           miss,
       {describe(use)}, "correct the index or the length, or allocate more");
}

void report_uninitialized(const Allocation& allocation, size_t offset, const Access& read,
                          const std::string& use) {
  if (!claim(Kind::kUninitialized, read)) return;
  tell(Kind::kUninitialized, "nothing has written " + place(allocation, offset),
       {describe(read) + (use.empty() ? use : "\n  " + use)},
       "fresh memory is not zero: fill it first, or see that its producer writes all of it");
}

void report_bad_pointer(const Allocation* allocation, uintptr_t address, const Access& use) {
  if (!claim_invalid(Kind::kBadPointer, use)) return;
  const bool on_device = allocation != nullptr && allocation->place.is_device();
  tell(Kind::kBadPointer,
       std::string("a kernel uses ") +
           (on_device ? "another device's memory at " : "host memory at ") +
           (allocation != nullptr ? place(*allocation, address - allocation->begin)
                                  : format("%#" PRIxPTR, address)),
       {describe(use)},
       on_device ? "copy the data to the kernel's device, or call aclrtDeviceEnablePeerAccess"
                 : "copy the data to the device and pass that address");
}

void report_double_free(const Allocation& allocation, const Access& second) {
  if (!claim(Kind::kUseAfterFree, second)) return;
  tell(Kind::kUseAfterFree, describe(allocation) + " is freed twice",
       {describe_free(allocation), "and again" + with_line(" at ", second.operation->origin)},
       "free it once; a second free can hit whatever has been allocated there since");
}

void report_leak(const std::vector<const Allocation*>& leaked) {
  const Allocation& first = *leaked.front();
  if (!is_first_report(Kind::kLeak, std::to_string(first.born))) return;
  size_t total = 0;
  for (const Allocation* each : leaked) total += each->size;
  const std::string others =
      format(", nor are %zu more from that line (%zu bytes in all)", leaked.size() - 1, total);
  tell(Kind::kLeak, describe(first) + " is never freed" + (leaked.size() > 1 ? others : ""), {},
       first.place.is_device() ? "call aclrtFree" : "call aclrtFreeHost");
}

void report_in_kernel(Kind kind, const Access& culprit, const std::string& headline,
                      std::initializer_list<std::string> parties, const std::string& fix) {
  if (!claim_invalid(kind, culprit)) return;
  const Operation& kernel = *culprit.operation;
  std::string text = headline;
  for (const std::string& party : parties) text += "\n  " + party;
  tell(kind, text,
       {format("in %s on stream %d", kernel.what, kernel.stream_id) +
        with_line(", queued at ", kernel.origin)},
       fix);
}

void report_unchecked(const Operation& kernel) {
  if (!is_first_report(Kind::kUnchecked, kernel.what)) return;
  tell(Kind::kUnchecked,
       std::string(kernel.what) + " was not built for the checker, which cannot see what it does",
       {}, "compile it while the checker is on, or with `ascendrt cc --check`");
}

}  // namespace ascendrt::host::check
