// The small arithmetic, shape and platform helpers that the vendor's operator libraries share.
#pragma once

#ifdef ASCENDRT_OP_HOST

#include "ascendrt/op_host/log.h"

namespace Ops::Base {

// A divisor of 0 leaves the value as it is, and an alignment of 0 gives 0.
template <class T>
constexpr T FloorDiv(T value, T divisor) {
  return divisor == 0 ? value : value / divisor;
}
template <class T>
constexpr T CeilDiv(T value, T divisor) {
  if (divisor == 0) return value;
  return value / divisor + (value % divisor != 0 && (value < 0) == (divisor < 0));
}
template <class T>
constexpr T FloorAlign(T value, T unit) {
  return FloorDiv(value, unit) * unit;
}
template <class T>
constexpr T CeilAlign(T value, T unit) {
  return CeilDiv(value, unit) * unit;
}

inline bool IsUnknownRank(const gert::Shape& shape) {
  return shape == gert::Shape{ge::UNKNOWN_DIM_NUM};
}
inline bool IsUnknownShape(const gert::Shape& shape) {
  return std::count(&shape[0], &shape[0] + shape.GetDimNum(), ge::UNKNOWN_DIM) != 0;
}
inline ge::graphStatus SetUnknownRank(gert::Shape& shape) {
  shape = {ge::UNKNOWN_DIM_NUM};
  return ge::GRAPH_SUCCESS;
}
inline ge::graphStatus SetUnknownShape(int64_t rank, gert::Shape& shape) {
  shape.SetScalar();
  while (rank-- > 0) shape.AppendDim(ge::UNKNOWN_DIM);
  return ge::GRAPH_SUCCESS;
}

inline ge::graphStatus InferShape4Elewise(gert::InferShapeContext* context) {
  for (gert::Tensor& output : context->outputs.present) output.shape = *context->GetInputShape(0);
  return ge::GRAPH_SUCCESS;
}

#define ASCENDRT_FIGURE(Name, value) \
  template <class Context>           \
  uint32_t Get##Name(Context*) {     \
    return value;                    \
  }
ASCENDRT_FIGURE(UbBlockSize, 32)
ASCENDRT_FIGURE(VRegSize, 256)
ASCENDRT_FIGURE(CacheLineSize, 512)
ASCENDRT_FIGURE(UbSize, fe::PlatFormInfos::current().unified_bytes)
ASCENDRT_FIGURE(AivCoreNum, fe::PlatFormInfos::current().vector_cores)
ASCENDRT_FIGURE(AicCoreNum, fe::PlatFormInfos::current().cube_cores)
ASCENDRT_FIGURE(WorkspaceSize, 16 << 20)
#undef ASCENDRT_FIGURE

}  // namespace Ops::Base

#endif
