// What the blocks of the test kernels do to the buffers that they share.
#pragma once

#include "kernel_operator.h"

using namespace AscendC;

__aicore__ inline void flush() {
  DataCacheCleanAndInvalid<int32_t, CacheLine::ENTIRE_DATA_CACHE>(GlobalTensor<int32_t>());
}

struct Block {
  __aicore__ Block(__gm__ int32_t* to, __gm__ int32_t* workspace) {
    pipe.InitBuffer(buffer, 256);
    out.SetGlobalBuffer(to);
    work.SetGlobalBuffer(workspace);
  }

  __aicore__ LocalTensor<int32_t> scratch() { return buffer.Get<int32_t>(); }

  __aicore__ void put(GlobalTensor<int32_t> to, int32_t value) {
    Duplicate(scratch(), value, 8);
    PipeBarrier<PIPE_ALL>();
    DataCopy(to, scratch(), 8);
    PipeBarrier<PIPE_ALL>();
  }

  __aicore__ void add(GlobalTensor<int32_t> to, int32_t value) {
    SetAtomicAdd<int32_t>();
    put(to, value);
    SetAtomicNone();
  }

  __aicore__ int32_t get(GlobalTensor<int32_t> from) {
    DataCopy(scratch(), from, 8);
    return scratch().GetValue(0);
  }

  __aicore__ void await(GlobalTensor<int32_t> flag, int32_t value) {
    while (get(flag) < value) {
    }
  }

  __aicore__ void barrier(GlobalTensor<int32_t> flags, int32_t round) {
    put(flags[own * 8], round);
    for (int64_t other = 0; other < 8; ++other) await(flags[other * 8], round);
  }

  TPipe pipe;
  TBuf<TPosition::VECCALC> buffer;
  GlobalTensor<int32_t> out, work;
  const int64_t own = GetBlockIdx();
};
