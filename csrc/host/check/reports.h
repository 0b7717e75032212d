// The checker's findings, in words. All need the model's lock.
#pragma once

#include <string>

#include "host/check/model.h"

namespace ascendrt::host::check {

// In the order of the bits of ascendrtCheckIgnore.
enum class Kind : uint8_t {
  kRace,
  kUseAfterFree,
  kOutOfBounds,
  kUninitialized,
  kBadPointer,
  kLeak,
  kPipe,
  kFlag,
  kCacheLine,
  kState,
  kOverflow,
  kUnchecked,  // a notice, not a finding
};

// "offset 64 of the buffer on device 0 of 256 bytes at 0x1000 (allocated at main.py:3)"
std::string place(const Allocation& allocation, size_t offset);

void report_race(const Allocation& allocation, size_t offset, const Access& earlier,
                 const Access& later);
void report_block_race(const Allocation& allocation, size_t offset, const Access& earlier,
                       const Access& later);
void report_changed_source(const Allocation& allocation, size_t offset, const Access& copy);
void report_early_free(const Allocation& allocation, size_t offset, const Access& use);
void report_use_after_free(const Allocation& allocation, uintptr_t address, const Access& use);
void report_out_of_bounds(const Allocation& nearest, uintptr_t address, size_t size,
                          const Access& use);
void report_uninitialized(const Allocation& allocation, size_t offset, const Access& read,
                          const std::string& use);
// `allocation` is null for pageable memory.
void report_bad_pointer(const Allocation* allocation, uintptr_t address, const Access& use);
void report_double_free(const Allocation& allocation, const Access& second);
// All of one kind of memory, and from one line.
void report_leak(const std::vector<const Allocation*>& leaked);
// A finding inside a launch, which its detector has put into words.
void report_in_kernel(Kind kind, const Access& culprit, const std::string& headline,
                      std::initializer_list<std::string> parties, const std::string& fix);
void report_unchecked(const Operation& kernel);

// delivery.cpp

// False if the kind is ignored, or if the same `key` is still waiting or has been printed.
bool is_first_report(Kind kind, const std::string& key);
bool is_ignored(Kind kind);
void deliver(Kind kind, const std::string& text);

// Whether findings wait to be fetched, rather than being printed.
bool are_fetched();

// symbols.cpp

// A loaded part of the program or of a library.
struct Segment {
  uintptr_t begin;
  uintptr_t end;
  uintptr_t base;    // of its object
  const char* file;  // from keep_text()
};
std::optional<Segment> segment_holding(uintptr_t address);

// "file:line", or empty where that cannot be told.
std::string source_line(const Site& site, const LoadedFile* binary);
std::string line_of(const Origin& origin);

}  // namespace ascendrt::host::check
