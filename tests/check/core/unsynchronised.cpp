// These are built with auto_sync=False.
#include "case.h"

BUG(vector_after_vector, 1, "pipe", "PipeBarrier<PIPE_V>") {
  Duplicate(a, 1, 64);
  if (mended) PipeBarrier<PIPE_V>();
  Adds(b, a, 1, 64);
}

BUG(scalar_after_vector, 1, "pipe", "GetValue.*V_S") {
  Duplicate(a, 1, 64);
  if (mended) order<HardEvent::V_S>();
  y.SetValue(0, a.GetValue(0));
}

BUG(store_after_scalar, 1, "pipe", "SetValue.*S_MTE3") {
  for (int at = 0; at < 8; ++at) a.SetValue(at, 1);
  if (mended) order<HardEvent::S_MTE3>();
  DataCopy(y, a, 8);
}

CLEAN(a_scalar_in_a_register_and_a_load_before_a_write, 1) {
  load(a, x, 64);
  Duplicate(a, a.GetValue(0), 64);
}

CLEAN(order_from_inside_a_reduction, 1) {
  load(a, x, 64);
  Adds(c, a, 1, 64);
  ReduceSum(a[64], a, b, 64);
  DataCopy(y, c, 64);
  y.SetValue(128, a.GetValue(64));
}
