// The kernels of the checker's tests. Some tests look for the lines that are marked.
#include <cstring>

#include "block.h"

extern "C" __global__ __aicore__ void put(__gm__ int32_t* out, int32_t value, int32_t count) {
  for (int32_t i = 0; i < count; ++i) out[i] = value;  // line: put
}

extern "C" __global__ __aicore__ void get(__gm__ int32_t* out, __gm__ int32_t* in, int32_t count) {
  for (int32_t i = 0; i < count; ++i) out[i] = in[i];  // line: get
}

extern "C" __global__ __aicore__ void bump(__gm__ int32_t* out, int32_t count) {
  for (int32_t i = 0; i < count; ++i) out[i] += 1;
}

extern "C" __global__ __aicore__ void stride(__gm__ int32_t* out, int32_t first, int32_t count) {
  for (int32_t i = first; i < count; i += 2) out[i] = i;
}

extern "C" __global__ __aicore__ void library(GM_ADDR out, GM_ADDR in, uint32_t size) {
  std::memcpy(out, in, size);
}

// Uses a table, its stack and the unified buffer, none of which is device memory.
extern "C" __global__ __aicore__ void local(__gm__ int32_t* out, int32_t at) {
  static const int32_t kTable[] = {3, 1, 4, 1, 5, 9, 2, 6};
  volatile int32_t scratch[8];
  for (int32_t i = 0; i < 8; ++i) scratch[i] = kTable[(at + i) % 8];
  TPipe pipe;
  TBuf<TPosition::VECCALC> buffer;
  pipe.InitBuffer(buffer, 32);
  buffer.Get<int32_t>()(0) = scratch[at];
  *out = buffer.Get<int32_t>()(0);
}

// Every block writes the same word: `step` times its index. With `barrier`, one after the other.
extern "C" __global__ __aicore__ void rivals(__gm__ int32_t* out, int32_t step, bool barrier) {
  for (int32_t turn = 0; turn < GetBlockNum(); ++turn) {
    if (turn == GetBlockIdx()) *out = turn * step;
    if (barrier) flush();
    if (barrier) SyncAll();
  }
}

extern "C" __global__ __aicore__ void move(GM_ADDR out, GM_ADDR in, uint32_t count, bool atomic) {
  TPipe pipe;
  TBuf<TPosition::VECCALC> buffer;
  pipe.InitBuffer(buffer, 1024);
  GlobalTensor<float> from, to;
  from.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(in));
  to.SetGlobalBuffer(reinterpret_cast<__gm__ float*>(out));
  DataCopy(buffer.Get<float>(), from, count);  // line: move
  PipeBarrier<PIPE_ALL>();
  if (atomic) SetAtomicAdd<float>();
  DataCopy(to, buffer.Get<float>(), count);
  SetAtomicNone();
}

// Blocks share a buffer in several ways. `how` is one of these.
enum Sharing : uint8_t {
  kOverlapThenAdd,
  kOverlapThenCount,
  kZeroThenAdd,
  kSumAndCount,
  kInTurns,
  kAfterAPlainFlag,
  kAfterAnAddedFlag,
  kOverlapAfterABarrier,
  kOverlapBeforeAWait,
  kReadBothThenWrite,
};

// `out` and `other` hold 128 zeros each. `leader` is the block that prepares `out` for the rest.
extern "C" __global__ __aicore__ void share(__gm__ int32_t* out, __gm__ int32_t* other, uint8_t how,
                                            int32_t leader, bool mended) {
  Block sharer(out, other);
  GlobalTensor<int32_t> data = sharer.out, flags = sharer.work;
  const auto own = static_cast<int32_t>(GetBlockIdx());
  if (how == kOverlapThenAdd || how == kOverlapThenCount) {
    sharer.put(data[GetBlockIdx() * (mended ? 8 : 5)], own);
    if (how == kOverlapThenAdd) return sharer.add(flags, 1);
    __atomic_fetch_add(other, 1, __ATOMIC_ACQ_REL);
  } else if (how == kOverlapAfterABarrier) {
    if (own >= 4) return;
    SyncAll(flags, sharer.scratch(), 4);
    sharer.put(data[GetBlockIdx() * (mended ? 8 : 5)], own + 1);
  } else if (how == kOverlapBeforeAWait) {
    sharer.put(data[GetBlockIdx() * (mended ? 8 : 5)], own + 1);
    sharer.barrier(flags, 1);
  } else if (how == kReadBothThenWrite) {
    const int32_t at = mended ? own * 16 : 0, sum = data.GetValue(at), count = flags.GetValue(at);
    data.SetValue(at, sum + 2);
    flags.SetValue(at, count + 1);
  } else if (how == kSumAndCount) {
    out[mended ? own * 16 : 0] += 2;
    other[mended ? own * 16 : 0] += 1;
  } else if (how == kInTurns) {
    InitDetermineComputeWorkspace(flags, sharer.scratch());
    if (mended) WaitPreBlock(flags, sharer.scratch());
    *out = own;
    flush();
    NotifyNextBlock(flags, sharer.scratch());
  } else {
    if (own == leader) sharer.put(data, 0);
    if (own == leader && how == kAfterAPlainFlag) sharer.put(flags, 1);
    if (own == leader && how == kAfterAnAddedFlag) sharer.add(flags, 1);
    if (mended) how == kZeroThenAdd ? SyncAll() : sharer.await(flags, 1);
    sharer.add(data, 1);
  }
}

// Runs until `flag` is set, having first told `started`.
extern "C" __global__ __aicore__ void linger(__gm__ uint64_t* started, __gm__ uint64_t* flag) {
  WriteGmBypassDCache(started, 1);
  while (ReadGmBypassDCache(flag) == 0) {
  }
}

extern "C" __global__ __aicore__ void unset() {
  Block sharer(nullptr, nullptr);
  DataCopy(sharer.scratch(), GlobalTensor<int32_t>(), 8);  // line: unset
}
