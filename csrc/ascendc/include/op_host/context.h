// What an operator's tiling and inference functions are given.
#pragma once

#include <array>

#include "ascendrt/op_host/tensors.h"
#include "tiling/platform/platform_ascendc.h"

// The older way to ask for the chip's figures.
namespace fe {

struct OptionalInfo {};

struct PlatformInfo {
  struct {
    std::string short_soc_version;
  } str_info;
  struct {
    uint32_t ai_core_cnt, vector_core_cnt;
  } soc_info;
  struct {
    uint64_t ub_size;
  } ai_core_spec;
};

struct PlatformInfoManager {
  static PlatformInfoManager Instance() { return {}; }
  uint32_t GetPlatformInfoWithOutSocVersion(PlatformInfo& info, OptionalInfo&) const {
    const PlatFormInfos& device = PlatFormInfos::current();
    device.GetPlatformRes("version", "Short_SoC_version", info.str_info.short_soc_version);
    info.soc_info = {device.GetCoreNum(), device.GetCoreNumByType("VectorCore")};
    info.ai_core_spec = {device.unified_bytes};
    return ge::GRAPH_SUCCESS;
  }
};

}  // namespace fe

namespace gert {

// Which tensors a declared input or output has: none if it is left out, several if it is a list.
struct AnchorInstanceInfo {
  size_t GetInstanceStart() const { return start; }
  size_t GetInstanceNum() const { return count; }

  uint32_t start;
  uint32_t count;
};

// A plain index counts the tensors that are present. The Optional, Required and Dynamic forms take
// the index of the declaration instead.
struct Tensors {
  Tensor* at(size_t index) { return index < present.size() ? &present[index] : nullptr; }
  const AnchorInstanceInfo* instances(size_t index) const {
    return index < declared.size() ? &declared[index] : nullptr;
  }
  Tensor* at(size_t index, size_t member) {
    const AnchorInstanceInfo* found = instances(index);
    return found != nullptr && member < found->count ? at(found->start + member) : nullptr;
  }

  std::vector<Tensor> present;
  std::vector<AnchorInstanceInfo> declared;
};

// The four ways to ask for something of an input. `of` makes it from a tensor's pointer.
#define ASCENDRT_INPUTS(What, Type, of)                                               \
  Type GetInput##What(size_t index) const { return of(inputs.at(index)); }            \
  Type GetOptionalInput##What(size_t index) const { return of(inputs.at(index, 0)); } \
  Type GetRequiredInput##What(size_t index) const { return of(inputs.at(index, 0)); } \
  Type GetDynamicInput##What(size_t index, size_t member) const {                     \
    return of(inputs.at(index, member));                                              \
  }

class ComputeNodeInfo {
 public:
  const char* GetNodeType() const { return name.c_str(); }
  const char* GetNodeName() const { return name.c_str(); }
  size_t GetInputsNum() const { return inputs.present.size(); }
  size_t GetOutputsNum() const { return outputs.present.size(); }
  size_t GetIrInputsNum() const { return inputs.declared.size(); }
  size_t GetIrOutputsNum() const { return outputs.declared.size(); }
  const AnchorInstanceInfo* GetInputInstanceInfo(size_t index) const {
    return inputs.instances(index);
  }
  const AnchorInstanceInfo* GetOutputInstanceInfo(size_t index) const {
    return outputs.instances(index);
  }
  const CompileTimeTensorDesc* GetInputTdInfo(size_t index) const { return inputs.at(index); }
  const CompileTimeTensorDesc* GetOutputTdInfo(size_t index) const { return outputs.at(index); }
  const RuntimeAttrs* GetAttrs() const { return &attributes; }

  std::string name;
  mutable Tensors inputs;
  mutable Tensors outputs;
  RuntimeAttrs attributes;
};

class ExtendedKernelContext : public ComputeNodeInfo {
 public:
  const ComputeNodeInfo* GetComputeNodeInfo() const { return this; }
  size_t GetComputeNodeInputNum() const { return GetInputsNum(); }
  size_t GetComputeNodeOutputNum() const { return GetOutputsNum(); }
  const AnchorInstanceInfo* GetIrInputInstanceInfo(size_t index) const {
    return inputs.instances(index);
  }
  const AnchorInstanceInfo* GetIrOutputInstanceInfo(size_t index) const {
    return outputs.instances(index);
  }
  const CompileTimeTensorDesc* GetOutputDesc(size_t index) const { return outputs.at(index); }
  ASCENDRT_INPUTS(Desc, const CompileTimeTensorDesc*, )
  ASCENDRT_INPUTS(Tensor, const Tensor*, )
};

class InferShapeContext : public ExtendedKernelContext {
 public:
  ASCENDRT_INPUTS(Shape, const Shape*, shape_of)
  Shape* GetOutputShape(size_t index) const { return shape_of(outputs.at(index)); }

 private:
  static Shape* shape_of(Tensor* tensor) { return tensor != nullptr ? &tensor->shape : nullptr; }
};

class InferDataTypeContext : public ExtendedKernelContext {
 public:
  ASCENDRT_INPUTS(DataType, ge::DataType, type_of)
  ge::DataType GetOutputDataType(size_t index) const { return type_of(outputs.at(index)); }
  ge::graphStatus SetOutputDataType(size_t index, ge::DataType type) {
    if (outputs.at(index) == nullptr) return ge::GRAPH_FAILED;
    outputs.at(index)->type = type;
    return ge::GRAPH_SUCCESS;
  }

 private:
  static ge::DataType type_of(const Tensor* tensor) {
    return tensor != nullptr ? tensor->type : ge::DT_UNDEFINED;
  }
};

// Shapes are always known here, so functions that take this compile and are never called.
template <class T>
struct Range {
  T* GetMin() const;
  T* GetMax() const;
  void SetMin(T*);
  void SetMax(T*);
};
class InferShapeRangeContext : public ExtendedKernelContext {
 public:
  const Range<Shape>* GetInputShapeRange(size_t) const;
  const Range<Shape>* GetOptionalInputShapeRange(size_t) const;
  Range<Shape>* GetOutputShapeRange(size_t);
};

class TilingParseContext : public ExtendedKernelContext {
 public:
  fe::PlatFormInfos* GetPlatformInfo() const { return &fe::PlatFormInfos::current(); }
  const char* GetCompiledJson() const { return "{}"; }
  template <class T>
  T* GetCompiledInfo() const {
    return static_cast<T*>(compile_info);
  }

  void* compile_info = nullptr;
};

#define ASCENDRT_SETTING(Name, Type, field) \
  ge::graphStatus Set##Name(Type value) {   \
    field = value;                          \
    return ge::GRAPH_SUCCESS;               \
  }                                         \
  Type Get##Name() const { return field; }

class TilingContext : public TilingParseContext {
 public:
  ASCENDRT_INPUTS(Shape, const StorageShape*, )
  const StorageShape* GetOutputShape(size_t index) const { return outputs.at(index); }
  // Only dense tensors are taken, and only a view has strides.
  bool InputIsView(size_t /*index*/) const { return false; }
  const Stride* GetInputStride(size_t /*index*/) const { return nullptr; }
  template <class T = void>
  const T* GetCompileInfo() const {
    return GetCompiledInfo<T>();
  }
  int32_t GetDeterministic() const { return 0; }
  int32_t GetDeterministicLevel() const { return 0; }

  ASCENDRT_SETTING(TilingKey, uint64_t, key)
  ASCENDRT_SETTING(BlockDim, uint32_t, blocks)
  ASCENDRT_SETTING(SimdNumBlocks, uint32_t, blocks)
  ASCENDRT_SETTING(AicpuBlockDim, uint32_t, aicpu_blocks)
  ASCENDRT_SETTING(ScheduleMode, uint32_t, schedule_mode)
  ASCENDRT_SETTING(LocalMemorySize, uint32_t, local_memory)
  ASCENDRT_SETTING(DynUBufSize, uint32_t, local_memory)
  ASCENDRT_SETTING(NeedAtomic, bool, clears_outputs)
  ASCENDRT_SETTING(TilingCond, int32_t, condition)

  size_t* GetWorkspaceSizes(size_t count) {
    if (count > workspaces.size()) return nullptr;
    workspace_count = count;
    return workspaces.data();
  }
  size_t GetWorkspaceNum() const { return workspace_count; }

  TilingData* GetRawTilingData() { return &data; }
  template <class T>
  T* GetTilingData() {
    if (sizeof(T) > data.GetCapacity()) return nullptr;
    data.SetDataSize(sizeof(T));
    return static_cast<T*>(data.GetData());
  }

  uint64_t key = 0;
  uint32_t blocks = 0;
  uint32_t aicpu_blocks = 0;
  uint32_t schedule_mode = 0;
  uint32_t local_memory = 0;
  bool clears_outputs = false;
  int32_t condition = 0;
  std::array<size_t, 16> workspaces = {};
  size_t workspace_count = 0;
  TilingData data;
};

#undef ASCENDRT_INPUTS
#undef ASCENDRT_SETTING

}  // namespace gert
