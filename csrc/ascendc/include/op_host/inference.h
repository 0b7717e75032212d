// Broadcasting and constant inputs, as the vendor's operator libraries share them.
#pragma once

#ifdef ASCENDRT_OP_HOST

#include "ascendrt/op_host/helpers.h"

namespace Ops::Base {

inline bool BroadcastShape(const std::vector<const gert::Shape*>& shapes, gert::Shape* result) {
  std::vector<int64_t> from_last;
  for (const gert::Shape* shape : shapes) {
    const size_t rank = shape->GetDimNum();
    from_last.resize(std::max(from_last.size(), rank), 1);
    for (size_t i = 0; i < rank; ++i) {
      const int64_t extent = shape->GetDim(rank - 1 - i);
      if (from_last[i] == 1) from_last[i] = extent;
      if (extent == 1 || extent == from_last[i]) continue;
      ascendrt::op_host::log_error("the shape %s does not broadcast with those before it",
                                   ToString(*shape));
      return false;
    }
  }
  result->SetScalar();
  for (size_t i = from_last.size(); i != 0; --i) result->AppendDim(from_last[i - 1]);
  return true;
}
inline bool BroadcastShape(const gert::Shape* a, const gert::Shape* b, gert::Shape* result) {
  return BroadcastShape({a, b}, result);
}

// The first output has the common shape of the first `count` inputs.
inline ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context, size_t count) {
  std::vector<const gert::Shape*> shapes;
  for (size_t i = 0; i < count; ++i) {
    OP_CHECK_NULL_WITH_CONTEXT(context, context->GetInputShape(i));
    shapes.push_back(context->GetInputShape(i));
  }
  return BroadcastShape(shapes, context->GetOutputShape(0)) ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
}
inline ge::graphStatus InferShape4Broadcast(gert::InferShapeContext* context) {
  return InferShape4Broadcast(context, 2);
}

// The values of an input of int32 or int64.
template <class Context>
bool GetConstIntToShape(const Context* context, int64_t index, gert::Shape& values) {
  const gert::Tensor* tensor = context->GetInputTensor(index);
  if (tensor == nullptr || (tensor->type != ge::DT_INT32 && tensor->type != ge::DT_INT64)) {
    return false;
  }
  const size_t count = tensor->GetShapeSize();
  if (count > gert::Shape::kMaxDimNum || (count != 0 && tensor->data.empty())) return false;
  values.SetScalar();
  for (size_t i = 0; i < count; ++i) {
    values.AppendDim(tensor->type == ge::DT_INT32 ? tensor->GetData<int32_t>()[i]
                                                  : tensor->GetData<int64_t>()[i]);
  }
  return true;
}

template <class T, class Context>
bool GetConstInt(const Context* context, int64_t index, T& value) {
  gert::Shape values;
  if (!GetConstIntToShape(context, index, values) || values.IsScalar()) return false;
  value = static_cast<T>(values[0]);
  return true;
}

}  // namespace Ops::Base

#endif
