// The functions that instrumented kernels call. Outside a checked launch they do nothing.
#include <cinttypes>
#include <cstring>

#include "host/base/call.h"
#include "host/check/core/core.h"
#include "host/check/recorder.h"

using namespace ascendrt::host;
using namespace ascendrt::host::check;

namespace {

template <class Body>
auto on_core(Body body) -> decltype(body(std::declval<CoreCheck&>())) {
  const Uninterrupted scope;
  if (CoreCheck* core = running_core()) return body(*core);
  return decltype(body(std::declval<CoreCheck&>()))();
}

template <class Words>
void report_overflow(const char* name, AscendrtSite site, Words words, const char* fix) {
  const Uninterrupted scope;
  Findings* findings = running_findings();
  if (findings == nullptr || !findings->wants(Kind::kOverflow)) return;
  const Label label = findings->label(name, site_of(site));
  findings->tell(Kind::kOverflow, label, words(), {findings->describe(label)}, fix);
}

Pipe pipe_of(uint32_t pipe) { return static_cast<Pipe>(pipe % kPipeCount); }
uintptr_t number_of(const void* address) { return reinterpret_cast<uintptr_t>(address); }

}  // namespace

void ascendrt::host::check::needs_mixed_launch(const char* call, const char* file, uint32_t line) {
  Findings* findings = running_findings();
  if (findings == nullptr || !findings->wants(Kind::kFlag)) return;
  const Label label = findings->label(call, site_of({file, line}));
  findings->tell(Kind::kFlag, label,
                 "cross-core flags do not work in a kernel of the declared type",
                 {findings->describe(label)},
                 "declare a mixed type, such as KERNEL_TYPE_MIX_AIV_1_0 or __mix__(0, 1)");
}

bool ascendrtCoreBegin(uint32_t auto_sync) {
  const Uninterrupted scope;
  begin_core(auto_sync != 0);
  // This many bytes hold 2**31 elements of four bits.
  constexpr size_t kLarge = size_t{1} << 30;
  return model().largest_allocation.load(std::memory_order_relaxed) > kLarge;
}

void ascendrtCoreEnd() {
  on_core([](CoreCheck& core) {
    core.end();
    end_core();
  });
}

void ascendrtCoreMemory(uint32_t memory, const void* base, uint64_t ready) {
  on_core([&](CoreCheck& core) { core.memory(memory, number_of(base), ready); });
}

uint32_t ascendrtCoreBuffer(AscendrtLocal at, uint64_t bytes, AscendrtSite site) {
  return on_core([&](CoreCheck& core) { return core.buffer(at, bytes, site_of(site)); });
}

void ascendrtCoreQueue(uint32_t step, uint32_t buffer, uint32_t from, uint32_t to,
                       AscendrtSite site) {
  on_core([&](CoreCheck& core) {
    core.queue(step, buffer, pipe_of(from), pipe_of(to), site_of(site));
  });
}

void ascendrtCoreLocal(AscendrtCall* call, AscendrtLocal at, uint64_t bytes, uint32_t use) {
  on_core([&](CoreCheck& core) { core.local(*call, core.known(at), bytes, use); });
}

void ascendrtCoreDerive(AscendrtCall* call, const AscendrtSpan* spans, uint64_t parts) {
  on_core([&](CoreCheck& core) {
    AscendrtSpan known[4];
    for (size_t at = 0; at < 4; ++at) known[at] = {core.known(spans[at].at), spans[at].bytes};
    core.derive(*call, known, std::max<uint64_t>(parts, 1));
  });
}

uint64_t ascendrtCoreLanes(AscendrtCall* call, AscendrtLocal at, uint32_t element_bits,
                           uint64_t chosen, uint32_t use, uint64_t undefined) {
  return on_core([&](CoreCheck& core) {
    return core.lanes(*call, core.known(at), element_bits, chosen, use == ASCENDRT_LOCAL_WRITE,
                      undefined);
  });
}

void ascendrtCoreGlobal(AscendrtCall* call, const void* address, uint64_t bytes, uint32_t access) {
  if (call->pipe == kScalar) {
    return record_scalar(number_of(address), bytes, access, site_of(call->site));
  }
  on_core([&](CoreCheck& core) {
    record_transfer(number_of(address), bytes, access, site_of(call->site));
    core.global(*call, number_of(address), bytes,
                static_cast<Use>(access & ASCENDRT_ACCESS_ACCUMULATE));
  });
}

void ascendrtCoreLoad(AscendrtCall* call, AscendrtLocal to, const void* from, uint64_t bytes,
                      uint32_t access) {
  on_core(
      [&](CoreCheck& core) { core.load(*call, core.known(to), number_of(from), bytes, access); });
}

void ascendrtCoreStore(AscendrtCall* call, const void* to, AscendrtLocal from, uint64_t bytes,
                       uint32_t access) {
  on_core(
      [&](CoreCheck& core) { core.store(*call, number_of(to), core.known(from), bytes, access); });
}

void ascendrtCoreWorkspace(const void* address) {
  on_core([&](CoreCheck&) { note_workspace(number_of(address)); });
}

void ascendrtCoreFlag(uint32_t step, uint32_t from, uint32_t to, uint32_t id, AscendrtSite site) {
  on_core([&](CoreCheck& core) { core.flag(step, pipe_of(from), pipe_of(to), id, site_of(site)); });
}

void ascendrtCoreOrder(uint32_t from, uint32_t to) {
  on_core([&](CoreCheck& core) { core.order(pipe_of(from), pipe_of(to)); });
}

void ascendrtCoreLibrary(const AscendrtCall* call) {
  on_core([&](CoreCheck& core) { core.library(call); });
}

void ascendrtCoreSignal(uint32_t channel, uint32_t pipe, AscendrtSite /*site*/) {
  on_core([&](CoreCheck& core) {
    core.signal(channel, pipe_of(pipe));
    record_signal(channel);
  });
}

void ascendrtCoreObserve(uint32_t channel, AscendrtSite /*site*/) {
  on_core([&](CoreCheck& core) {
    core.observe(channel);
    record_observation(channel);
  });
}

void ascendrtCoreFlush(const void* address) {
  on_core([&](CoreCheck& core) { core.flush(number_of(address)); });
}

void ascendrtCoreMode(uint32_t mode, uint32_t on, AscendrtSite site) {
  on_core([&](CoreCheck& core) { core.mode(mode, on != 0, site_of(site)); });
}

void ascendrtCoreNarrowed(const char* field, int64_t value, uint32_t bits, AscendrtSite site) {
  const auto words = [&] {
    return format("%s of %" PRId64 " does not fit its %u bits, and becomes %" PRId64, field, value,
                  bits, value & ((int64_t{1} << bits) - 1));
  };
  report_overflow("it is given", site, words, "split the work into several calls that each fit");
}

void ascendrtCoreOffset(const void* tensor, uint64_t elements, uint32_t element_bits, uint64_t most,
                        AscendrtSite site) {
  if (elements == 0) {
    // A tensor that starts inside its allocation was placed there by a wider offset.
    const Range whole = on_core([&](CoreCheck&) { return allocation_around(number_of(tensor)); });
    if (whole.begin == number_of(tensor)) elements = (whole.end - whole.begin) * 8 / element_bits;
  }
  if (elements <= most + 1) return;
  const auto words = [&] {
    return format("a 32-bit offset cannot span a tensor of %" PRIu64 " elements", elements);
  };
  report_overflow("it is indexed", site, words, "compute the offset in int64_t or uint64_t");
}

void ascendrtCoreOverflow(char operation, int64_t left, int64_t right, uint32_t bits,
                          AscendrtSite site) {
  // Vector lanes wrap on the chip, and our headers compute them in plain C++.
  if (site.file != nullptr && std::strstr(site.file, "/include/ascendrt/") != nullptr) return;
  const auto words = [&] {
    return format("%" PRId64 " %c %" PRId64 " does not fit a signed integer of %u bits", left,
                  operation, right, bits);
  };
  report_overflow("it is computed", site, words,
                  "convert an operand to int64_t first, or to an unsigned type if it is to wrap");
}
