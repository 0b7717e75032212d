// The small arithmetic, shape and platform helpers that the vendor's operator libraries share.
#pragma once

#ifdef ASCENDRT_OP_HOST

#include "ascendrt/lib/operator_math.h"
#include "ascendrt/op_host/log.h"

namespace Ops::Base {

template <class T>
bool IsFloatEqual(T a, T b) {
  return std::abs(a - b) <= std::numeric_limits<T>::epsilon();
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
