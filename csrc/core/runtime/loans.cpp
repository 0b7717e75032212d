#include "runtime/loans.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <set>

#include "runtime/stream.h"

namespace ascendrt {
namespace {

// The list is crowded once it has grown this much beyond twice what the last collection left.
constexpr size_t kSpareLoans = 256;
constexpr size_t kSpareBytes = size_t{64} << 20U;

constexpr unsigned kIndexBits = 10;

class Loan final : public Allocation {
 public:
  const void* foreign_owner() const override { return owner; }
  void note_held_by_graph() override;

  void* owner = nullptr;
  bool listed = false;
  std::atomic<bool> in_graph{false};
  std::atomic<bool> parked{false};  // Nobody but the list can reach a parked loan.

 private:
  void dispose() override;
};

struct LoanList {
  Loan*& slot_of(const void* owner) {
    return by_owner[reinterpret_cast<uintptr_t>(owner) * 0x9E3779B97F4A7C15U >> (64 - kIndexBits)];
  }

  // A loan that is never listed goes straight back to malloc, and takes no lock.
  void* take_spare() {
    if (count.load(std::memory_order_relaxed) == 0 || in_forked_child()) return nullptr;
    const std::lock_guard hold(lock);
    return spare_count != 0 ? spare[--spare_count] : nullptr;
  }

  // The caller holds the lock.
  void recycle(Loan* loan) {
    if (spare_count == spare.size()) return delete loan;
    loan->~Loan();
    spare[spare_count++] = loan;
  }

  SpinLock lock;  // This is a leaf, and no owner is released under it.
  std::vector<Loan*> loans;
  std::array<Loan*, size_t{1} << kIndexBits> by_owner{};  // A collision only costs a new loan.
  // The storage of collected loans. They go in batches, which malloc is slow to hand out again.
  std::array<void*, 4096> spare{};
  size_t spare_count = 0;
  size_t bytes = 0;
  size_t most_loans = kSpareLoans;
  size_t most_bytes = kSpareBytes;
  std::atomic<size_t> count{0};
  std::atomic<bool> crowded{false};

  // Those that a graph has held, by their end, until their last release. Collections pass them by.
  std::set<std::pair<const char*, const Loan*>> in_graphs;
  size_t largest_in_graphs = 0;
  std::atomic<size_t> count_in_graphs{0};
};

// It is never destroyed, as other threads may still release loans during exit.
LoanList& list = *new LoanList;

void (*release_owners)(void* const*, size_t) = nullptr;

bool has_loans_to_wait_for() {
  return listed_loan_count() != 0 || list.count_in_graphs.load(std::memory_order_relaxed) != 0;
}

void Loan::note_held_by_graph() {
  if (in_graph.load(std::memory_order_acquire)) return;
  const std::lock_guard lock(list.lock);
  list.in_graphs.emplace(data + size, this);
  list.largest_in_graphs = std::max(list.largest_in_graphs, size);
  list.count_in_graphs.store(list.in_graphs.size(), std::memory_order_relaxed);
  in_graph.store(true, std::memory_order_release);
}

void Loan::dispose() {
  if (in_graph.load(std::memory_order_relaxed)) {
    const std::lock_guard lock(list.lock);
    list.in_graphs.erase({data + size, this});
    list.count_in_graphs.store(list.in_graphs.size(), std::memory_order_relaxed);
    in_graph.store(false, std::memory_order_relaxed);
  }
  if (listed) return parked.store(true, std::memory_order_release);
  if (uses.idle() && may_call_runtime()) {
    void* const released = owner;
    delete this;
    const check::Polling polling;
    return release_owners(&released, 1);
  }
  const std::lock_guard lock(list.lock);
  listed = true;
  parked.store(true, std::memory_order_relaxed);
  list.loans.push_back(this);
  list.slot_of(owner) = this;
  list.bytes += size;
  list.count.store(list.loans.size(), std::memory_order_relaxed);
  if (list.loans.size() >= list.most_loans || list.bytes >= list.most_bytes) {
    list.crowded.store(true, std::memory_order_relaxed);
  }
}

// Keeps the latest use on each stream.
void merge_uses(const Loan& loan, std::vector<Mark>& latest) {
  loan.uses.for_each([&latest](const Mark& mark) {
    const auto known = std::find_if(latest.begin(), latest.end(), [&mark](const Mark& other) {
      return other.timeline == mark.timeline;
    });
    if (known == latest.end()) return latest.push_back(mark);
    known->sequence = std::max(known->sequence, mark.sequence);
  });
}

std::vector<Mark> latest_uses_of(const char* data, size_t size) {
  std::vector<Mark> latest;
  const auto look_at = [&](const Loan& loan) {
    if (loan.data < data + size && data < loan.data + loan.size) merge_uses(loan, latest);
  };
  const std::lock_guard lock(list.lock);
  for (const Loan* loan : list.loans) look_at(*loan);
  for (auto at = list.in_graphs.lower_bound({data, nullptr}); at != list.in_graphs.end(); ++at) {
    if (static_cast<size_t>(at->first - data) > size + list.largest_in_graphs) break;
    look_at(*at->second);
  }
  return latest;
}

}  // namespace

void set_owner_release(void (*release)(void* const*, size_t)) { release_owners = release; }

Allocation* new_loan(void* owner, char* data, size_t size) {
  void* storage = list.take_spare();
  auto* loan = storage != nullptr ? new (storage) Loan : new Loan;
  loan->owner = owner;
  loan->data = data;
  loan->size = size;
  return loan;
}

Allocation* resume_loan(void* owner, const char* data, size_t size) {
  if (in_forked_child()) return nullptr;  // A thread that is gone may hold the lock.
  const std::lock_guard lock(list.lock);
  Loan* loan = list.slot_of(owner);
  if (loan == nullptr || loan->owner != owner || loan->data != data || loan->size != size ||
      !loan->parked.load(std::memory_order_acquire)) {
    return nullptr;
  }
  loan->parked.store(false, std::memory_order_relaxed);
  return loan;
}

bool loans_are_crowded() { return list.crowded.load(std::memory_order_relaxed); }

Status wait_for_memory(Resource* resource, const char* data, size_t size) {
  if (!has_loans_to_wait_for()) return resource != nullptr ? wait_for_uses(*resource) : kOk;
  ASCENDRT_TRY(ensure_usable());
  Resource overlapping;
  for (const Mark& mark : latest_uses_of(data, size)) overlapping.uses.add(mark);
  if (resource != nullptr) ASCENDRT_TRY(wait_for_uses(*resource));
  return wait_for_uses(overlapping);
}

bool try_wait_for_memory(Resource& resource) {
  bool settled = restrictions.load(std::memory_order_relaxed) == 0 && !check::enabled() &&
                 !has_loans_to_wait_for() && resource.open_captures.load() == 0;
  if (!settled) return false;
  resource.used_by_host.store(true, std::memory_order_relaxed);
  resource.uses.for_each([&settled](const Mark& mark) {
    settled = settled && mark.timeline->verified.load(std::memory_order_acquire) >= mark.sequence &&
              Stream::of(mark).failures().empty();
  });
  return settled;
}

void poll_loans() {
  std::vector<Mark> latest;
  {
    const std::lock_guard lock(list.lock);
    for (const Loan* loan : list.loans) merge_uses(*loan, latest);
  }
  for (const Mark& mark : latest) mark.poll();
}

void collect_loans() {
  if (listed_loan_count() == 0 || !may_call_runtime()) return;
  std::vector<void*> owners;
  owners.reserve(listed_loan_count());
  {
    const std::lock_guard lock(list.lock);
    size_t kept = 0;
    for (Loan* loan : list.loans) {
      if (!loan->parked.load(std::memory_order_acquire) || !loan->uses.idle()) {
        list.loans[kept++] = loan;
        continue;
      }
      if (Loan*& slot = list.slot_of(loan->owner); slot == loan) slot = nullptr;
      list.bytes -= loan->size;
      owners.push_back(loan->owner);
      list.recycle(loan);
    }
    list.loans.resize(kept);
    list.count.store(kept, std::memory_order_relaxed);
    list.most_loans = kSpareLoans + 2 * kept;
    list.most_bytes = kSpareBytes + 2 * list.bytes;
    list.crowded.store(false, std::memory_order_relaxed);
  }
  if (owners.empty()) return;
  const check::Polling polling;
  release_owners(owners.data(), owners.size());
}

size_t listed_loan_count() { return list.count.load(std::memory_order_relaxed); }

}  // namespace ascendrt
