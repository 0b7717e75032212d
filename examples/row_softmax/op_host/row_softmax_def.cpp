// y = softmax(scale * x) along the last axis.
#include "register/op_def_registry.h"

namespace ops {

static ge::graphStatus InferShape(gert::InferShapeContext* context) {
  *context->GetOutputShape(0) = *context->GetInputShape(0);
  return ge::GRAPH_SUCCESS;
}

class RowSoftmax : public OpDef {
 public:
  explicit RowSoftmax(const char* name) : OpDef(name) {
    Input("x").DataType({ge::DT_FLOAT16, ge::DT_FLOAT}).Format({ge::FORMAT_ND, ge::FORMAT_ND});
    Output("y").DataType({ge::DT_FLOAT16, ge::DT_FLOAT}).Format({ge::FORMAT_ND, ge::FORMAT_ND});
    Attr("scale").AttrType(OPTIONAL).Float(1.0);
    SetInferShape(InferShape);
    AICore().AddConfig("ascend910b");
  }
};

OP_ADD(RowSoftmax);

}  // namespace ops
