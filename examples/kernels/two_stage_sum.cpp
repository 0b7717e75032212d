// The sum of a float vector. Every core sums its share into the workspace, which has one float
// for each block; after a barrier, the first core sums those.
#include "kernel_operator.h"

using namespace AscendC;

constexpr uint32_t kTile = 8192;

template <HardEvent kEvent>
__aicore__ inline void Await() {
  SetFlag<kEvent>(EVENT_ID0);
  WaitFlag<kEvent>(EVENT_ID0);
}

__aicore__ inline void SumInto(const GlobalTensor<float>& result, const GlobalTensor<float>& values,
                               uint64_t length) {
  LocalMemAllocator<Hardware::UB> allocator;
  const LocalTensor<float> tile = allocator.Alloc<float, kTile>();
  const LocalTensor<float> sums = allocator.Alloc<float, kTile>();
  Duplicate(sums, 0.0f, kTile);
  for (uint64_t at = 0; at < length; at += kTile) {
    const auto count = static_cast<int32_t>(length - at < kTile ? length - at : kTile);
    const DataCopyExtParams row{1, static_cast<uint32_t>(count * sizeof(float)), 0, 0, 0};
    Await<HardEvent::V_MTE2>();
    DataCopyPad(tile, values[at], row, DataCopyPadExtParams<float>());
    Await<HardEvent::MTE2_V>();
    Add(sums, sums, tile, count);
  }
  PipeBarrier<PIPE_V>();
  ReduceSum(sums, sums, tile, kTile);
  PipeBarrier<PIPE_ALL>();
  DataCopyPad(result, sums, DataCopyExtParams{1, sizeof(float), 0, 0, 0});
  PipeBarrier<PIPE_ALL>();
}

extern "C" __global__ __mix__(0, 1) void two_stage_sum(__gm__ float* x, __gm__ float* workspace,
                                                       __gm__ float* total, uint64_t length) {
  InitSocState();
  GlobalTensor<float> values, partial, result;
  values.SetGlobalBuffer(x, length);
  partial.SetGlobalBuffer(workspace, GetBlockNum());
  result.SetGlobalBuffer(total, 1);

  const uint64_t first = length * GetBlockIdx() / GetBlockNum();
  const uint64_t last = length * (GetBlockIdx() + 1) / GetBlockNum();
  SumInto(partial[GetBlockIdx()], values[first], last - first);
  SyncAll();
  if (GetBlockIdx() == 0) SumInto(result, partial, GetBlockNum());
}
