#include "runtime/loans.h"

#include <algorithm>
#include <array>
#include <cstdint>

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

  void* owner = nullptr;
  bool listed = false;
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
};

// It is never destroyed, as other threads may still release loans during exit.
LoanList& list = *new LoanList;

void (*release_owners)(void* const*, size_t) = nullptr;

void Loan::dispose() {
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

// The latest use on each stream, among the listed loans that `wanted` picks.
template <typename Wanted>
std::vector<Mark> latest_uses(Wanted wanted) {
  std::vector<Mark> latest;
  const std::lock_guard lock(list.lock);
  for (const Loan* loan : list.loans) {
    if (!wanted(*loan)) continue;
    loan->uses.for_each([&latest](const Mark& mark) {
      const auto known = std::find_if(latest.begin(), latest.end(), [&mark](const Mark& other) {
        return other.timeline == mark.timeline;
      });
      if (known == latest.end()) return latest.push_back(mark);
      known->sequence = std::max(known->sequence, mark.sequence);
    });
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
  if (listed_loan_count() == 0) return resource != nullptr ? wait_for_uses(*resource) : kOk;
  ASCENDRT_TRY(ensure_usable());
  const auto overlaps = [data, size](const Loan& loan) {
    return loan.data < data + size && data < loan.data + loan.size;
  };
  Resource overlapping;
  for (const Mark& mark : latest_uses(overlaps)) overlapping.uses.add(mark);
  if (resource != nullptr) ASCENDRT_TRY(wait_for_uses(*resource));
  return wait_for_uses(overlapping);
}

bool try_wait_for_memory(Resource& resource) {
  bool settled = restrictions.load(std::memory_order_relaxed) == 0 && !check::enabled() &&
                 listed_loan_count() == 0 && resource.open_captures.load() == 0;
  if (!settled) return false;
  resource.used_by_host.store(true, std::memory_order_relaxed);
  resource.uses.for_each([&settled](const Mark& mark) {
    settled = settled && mark.timeline->verified.load(std::memory_order_acquire) >= mark.sequence &&
              Stream::of(mark).failures().empty();
  });
  return settled;
}

void poll_loans() {
  for (const Mark& mark : latest_uses([](const Loan&) { return true; })) mark.poll();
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
