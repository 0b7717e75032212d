// What an operator's callbacks for the graph engine name. Nothing here calls them, so they need
// only compile.
#pragma once

#include "ascendrt/op_host/types.h"

namespace ge {

struct TensorDesc {
  Shape GetShape() const { return {}; }
  Shape GetOriginShape() const { return {}; }
  DataType GetDataType() const { return DT_UNDEFINED; }
  Format GetFormat() const { return FORMAT_RESERVED; }
  Format GetOriginFormat() const { return FORMAT_RESERVED; }
};

#define ASCENDRT_NO_GRAPH(Name, ...) \
  template <class... Any>            \
  auto Name(const Any&...) const {   \
    return __VA_ARGS__;              \
  }
struct Operator {
  ASCENDRT_NO_GRAPH(GetInputDesc, TensorDesc{})
  ASCENDRT_NO_GRAPH(GetInputDescByName, TensorDesc{})
  ASCENDRT_NO_GRAPH(GetOutputDesc, TensorDesc{})
  ASCENDRT_NO_GRAPH(GetOutputDescByName, TensorDesc{})
  ASCENDRT_NO_GRAPH(GetInputsSize, size_t{0})
  ASCENDRT_NO_GRAPH(GetAttr, GRAPH_FAILED)
  ASCENDRT_NO_GRAPH(GetName, GRAPH_FAILED)
  ASCENDRT_NO_GRAPH(GetOpType, GRAPH_FAILED)
};
#undef ASCENDRT_NO_GRAPH

inline const std::vector<int64_t> UNKNOWN_SHAPE = {UNKNOWN_DIM};
inline const std::vector<int64_t> UNKNOWN_RANK = {UNKNOWN_DIM_NUM};

}  // namespace ge

namespace optiling {
struct OpCheckFuncHelper {
  template <class... Any>
  OpCheckFuncHelper(const Any&...) {}
};
}  // namespace optiling

#define FUNC_CHECK_SUPPORTED "check_supported"
#define FUNC_OP_SELECT_FORMAT "op_select_format"
