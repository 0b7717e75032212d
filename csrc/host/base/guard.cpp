// The fortified siglongjmp takes a jump to a fiber's stack for an error.
#undef _FORTIFY_SOURCE

#include "host/base/guard.h"

#include <sys/mman.h>
#include <ucontext.h>

#include <array>
#include <csignal>
#include <iterator>
#include <mutex>
#include <utility>

#include "host/base/division.h"
#include "host/base/sanitizers.h"

namespace ascendrt::host {

__thread Guard* active_guard __attribute__((tls_model("initial-exec"))) = nullptr;

namespace {

constexpr int kInterrupt = SIGURG;  // ignored by default, so a stray one does no harm
constexpr int kSignals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, kInterrupt};
constexpr size_t kSignalStack = size_t{256} << 10;

// Each handler that we displace is paired with an entry point of its own. Another library that
// saves our handler and later calls or restores it then continues down the chain as it was at
// that time; with a single entry point, the two would call each other for ever.
constexpr size_t kLinks = 16;
struct Chain {
  struct sigaction displaced[kLinks];
  std::atomic<size_t> length;
};
Chain chains[NSIG];
SpinLock arming;

uintptr_t program_counter(void* context) {
  const mcontext_t& machine = static_cast<ucontext_t*>(context)->uc_mcontext;
#if defined(__x86_64__)
  return static_cast<uintptr_t>(machine.gregs[REG_RIP]);
#else
  return machine.pc;
#endif
}

// Jumping out of libc could leave one of its locks held, so that is the last resort.
bool may_interrupt(const Guard& guard, void* context) {
  if (guard.watch == nullptr || !guard.interruptible || !guard.watch->cancelled()) return false;
  const uintptr_t counter = program_counter(context);
  return (counter >= guard.text_begin && counter < guard.text_end) ||
         guard.watch->force.load(kRelaxed) == guard.watch->running.load(kRelaxed);
}

bool catches(const Guard& guard, int number, const siginfo_t& info, void* context) {
  if (number == kInterrupt) return may_interrupt(guard, context);
  // SI_TKILL is abort(), or a handler in front of ours that raised the fault again.
  const bool from_this_thread = info.si_code > 0 || info.si_code == SI_TKILL;
  return from_this_thread && (guard.watch != nullptr || number == SIGSEGV || number == SIGBUS);
}

void pass_on(const struct sigaction& next, int number, siginfo_t* info, void* context) {
  if (next.sa_handler != SIG_DFL && next.sa_handler != SIG_IGN) {
    if ((next.sa_flags & SA_RESETHAND) != 0) signal(number, SIG_DFL);
    if ((next.sa_flags & SA_SIGINFO) != 0) {
      next.sa_sigaction(number, info, context);
    } else {
      next.sa_handler(number);
    }
  } else if (number != kInterrupt && (next.sa_handler == SIG_DFL || info->si_code > 0)) {
    signal(number, SIG_DFL);
    raise(number);
  }
}

// It is odd during a PageMove.
std::atomic<uint32_t> page_moves{0};
__thread uint32_t page_moves_seen __attribute__((tls_model("initial-exec"))) = 0;

// A true fault comes again at once, and then no move has intervened.
bool may_be_due_to_a_move() {
  if (page_moves.load() == page_moves_seen) return false;
  while ((page_moves_seen = page_moves.load()) % 2 != 0) sleep_for(50 * kMicrosecond);
  return true;
}

void handle(size_t link, int number, siginfo_t* info, void* context) {
  if (number == SIGSEGV && info->si_code == SEGV_ACCERR && may_be_due_to_a_move()) return;
  Guard* guard = active_guard;
  if (guard != nullptr && guard->watch != nullptr && number == SIGFPE &&
      info->si_code == FPE_INTDIV && finish_division_by_zero(*static_cast<ucontext_t*>(context))) {
    return;
  }
  if (guard != nullptr && catches(*guard, number, *info, context)) {
    guard->signal = number;
    guard->address = info->si_code > 0 ? info->si_addr : nullptr;
#ifdef ASCENDRT_TSAN
    // It blocks every signal around a handler, whatever the flags say.
    sigset_t caught;
    sigemptyset(&caught);
    for (const int each : kSignals) sigaddset(&caught, each);
    pthread_sigmask(SIG_UNBLOCK, &caught, nullptr);
#endif
    jump_out(*guard);
  }
  if (number == kInterrupt && guard != nullptr && guard->watch != nullptr) return;
  if (link < chains[number].length.load(kAcquire)) {
    pass_on(chains[number].displaced[link], number, info, context);
  }
}

using Handler = void (*)(int, siginfo_t*, void*);

template <size_t kLink>
void entry_point(int number, siginfo_t* info, void* context) {
  handle(kLink, number, info, context);
}

template <size_t... kLink>
constexpr std::array<Handler, kLinks> entry_points(std::index_sequence<kLink...> /*links*/) {
  return {entry_point<kLink>...};
}
constexpr auto kEntryPoints = entry_points(std::make_index_sequence<kLinks>());

void arm(int number) {
  struct sigaction current = {};
  sigaction(number, nullptr, &current);
  for (const Handler ours : kEntryPoints) {
    if (current.sa_sigaction == ours && (current.sa_flags & SA_SIGINFO) != 0) return;
  }
  Chain& chain = chains[number];
  const size_t length = chain.length.load(kRelaxed);
  size_t link = 0;
  while (link < length && chain.displaced[link].sa_sigaction != current.sa_sigaction) ++link;
  if (link == kLinks) return;
  if (link == length) {
    chain.displaced[link] = current;
    chain.length.store(length + 1, kRelease);
  }
  struct sigaction action = {};
  action.sa_sigaction = kEntryPoints[link];
  // With SA_NODEFER no mask needs saving, which would cost a system call for each guard.
  action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_ONSTACK | SA_RESTART;
  sigaction(number, &action, nullptr);
}

}  // namespace

PageMove::PageMove() {
  arm_access_handlers();
  page_moves.fetch_add(1);
}

PageMove::~PageMove() { page_moves.fetch_add(1); }

void arm_fault_handlers() {
  const std::lock_guard hold(arming);
  for (const int number : kSignals) arm(number);
}

void arm_access_handlers() {
  const std::lock_guard hold(arming);
  for (const int number : {SIGSEGV, SIGBUS}) arm(number);
}

void prepare_guarded_thread() {
  stack_t stack = {};
  sigaltstack(nullptr, &stack);
  if ((stack.ss_flags & SS_DISABLE) != 0) {
    stack.ss_sp = mmap(nullptr, kSignalStack, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    stack.ss_size = kSignalStack;
    stack.ss_flags = 0;
    if (stack.ss_sp != MAP_FAILED) sigaltstack(&stack, nullptr);
  }
  sigset_t wanted;
  sigemptyset(&wanted);
  for (const int number : kSignals) sigaddset(&wanted, number);
  sigaddset(&wanted, SIGPROF);
  pthread_sigmask(SIG_UNBLOCK, &wanted, nullptr);
}

void interrupt(pthread_t worker) { pthread_kill(worker, kInterrupt); }

void jump_out(Guard& guard) { siglongjmp(guard.jump, 1); }

bool run_guarded(void (*body)(void*), void* argument, void** address) {
  Guard guard;
  const GuardScope scope(&guard);
  if (sigsetjmp(guard.jump, 0) != 0) {
    if (address != nullptr) *address = guard.address;
    return false;
  }
  body(argument);
  return true;
}

}  // namespace ascendrt::host
