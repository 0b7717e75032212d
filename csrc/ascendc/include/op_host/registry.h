// How an operator declares its inputs, outputs and attributes, and registers its host functions.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ascendrt/op_host/context.h"
#include "ascendrt/op_host/graph_engine.h"

// A call that only the vendor's graph engine or build has a use for.
#define ASCENDRT_IGNORED(Class, Name) \
  template <class... Any>             \
  Class& Name(const Any&...) {        \
    return *this;                     \
  }
#define ASCENDRT_SETTER(Class, Name, Parameter, ...) \
  Class& Name(Parameter value) {                     \
    __VA_ARGS__;                                     \
    return *this;                                    \
  }

namespace ascendrt::op_host {

using TilingFunction = ge::graphStatus (*)(gert::TilingContext*);
using ParseFunction = ge::graphStatus (*)(gert::TilingParseContext*);
using ShapeFunction = ge::graphStatus (*)(gert::InferShapeContext*);
using TypeFunction = ge::graphStatus (*)(gert::InferDataTypeContext*);

// An operator's functions, which several files may each add to.
struct Functions {
  static Functions& of(const std::string& name);

  Functions& Tiling(TilingFunction function, size_t /*capacity*/ = 0) {
    tiling = function;
    return *this;
  }
  template <class CompileInfo>
  Functions& TilingParse(ParseFunction function) {
    parse = function;
    make_compile_info = []() -> void* { return new CompileInfo(); };
    return *this;
  }
  ASCENDRT_SETTER(Functions, InferShape, ShapeFunction, shapes = value)
  ASCENDRT_SETTER(Functions, InferDataType, TypeFunction, types = value)
  ASCENDRT_SETTER(Functions, InputsDataDependency, std::initializer_list<int32_t>,
                  read_inputs.insert(read_inputs.end(), value))
  Functions& TilingInputsDataDependency(std::initializer_list<int32_t> indices,
                                        std::initializer_list<int> /*places*/ = {}) {
    return InputsDataDependency(indices);
  }
  Functions& OutputShapeDependOnCompute(std::initializer_list<int32_t>) { return *this; }
  ASCENDRT_IGNORED(Functions, InferShapeRange)
  ASCENDRT_IGNORED(Functions, InferOutDataTypeSameWithFirstInput)
  ASCENDRT_IGNORED(Functions, GenSimplifiedKey)
  ASCENDRT_IGNORED(Functions, PrivateAttr)

  TilingFunction tiling = nullptr;
  ParseFunction parse = nullptr;
  void* (*make_compile_info)() = nullptr;
  ShapeFunction shapes = nullptr;
  TypeFunction types = nullptr;
  std::vector<int32_t> read_inputs;
};

// These are in program.h. Text and lists become JSON.
std::string json(const std::string& text);
std::string json(const char* text);
std::string json(double number);
std::string json(int64_t number);
std::string json(bool truth);

template <class T>
std::string json(const std::vector<T>& list) {
  std::string text;
  for (const T& element : list) text += (text.empty() ? "" : ",") + json(element);
  return "[" + text + "]";
}

}  // namespace ascendrt::op_host

namespace gert {
enum TilingPlacement { TILING_ON_HOST, TILING_ON_AICPU };
}

namespace ops {

enum Option { IGNORE, OPTIONAL, REQUIRED, DYNAMIC, VIRTUAL };
enum class FollowType { ALL, DTYPE, FORMAT, SHAPE };
enum class DependScope { ALL, TILING };

enum class ScalarType {
  UINT64,
  INT64,
  UINT32,
  INT32,
  UINT16,
  INT16,
  UINT8,
  INT8,
  FLOAT32,
  FLOAT16
};

// An output's first value. It takes the output's type.
struct ScalarVar {
  template <class T>
  ScalarVar(ScalarType /*type*/, T value)
      : text(std::is_integral_v<T> ? std::to_string(value)
                                   : ascendrt::op_host::json(static_cast<double>(value))) {}
  friend std::string json(const ScalarVar& value) { return value.text; }

  std::string text;
};

// Entry i of every input's and output's types and formats is one combination that the operator
// takes.
struct OpParamDef {
  using Types = const std::vector<ge::DataType>&;
  using Formats = const std::vector<ge::Format>&;

  ASCENDRT_SETTER(OpParamDef, ParamType, Option, option = value)
  ASCENDRT_SETTER(OpParamDef, DataType, Types, types.assign(value.begin(), value.end()))
  ASCENDRT_SETTER(OpParamDef, DataTypeList, Types, DataType(value), any_combination = true)
  ASCENDRT_SETTER(OpParamDef, Format, Formats, formats.assign(value.begin(), value.end()))
  ASCENDRT_SETTER(OpParamDef, FormatList, Formats, Format(value))
  ASCENDRT_SETTER(OpParamDef, UnknownShapeFormat, Formats, (void)value)
  ASCENDRT_SETTER(OpParamDef, DataTypeForBinQuery, Types, (void)value)
  ASCENDRT_SETTER(OpParamDef, InitValue, uint64_t, InitValue(ScalarVar{ScalarType::UINT64, value}))
  ASCENDRT_SETTER(OpParamDef, InitValue, const ScalarVar&, initial = {value})
  ASCENDRT_SETTER(OpParamDef, InitValue, const std::vector<ScalarVar>&, initial = value)
  OpParamDef& ValueDepend(Option option_of_value, DependScope = DependScope::ALL) {
    is_read = option_of_value != IGNORE;
    return *this;
  }
  OpParamDef& Follow(const char* input, FollowType what = FollowType::ALL) {
    if (what == FollowType::ALL || what == FollowType::DTYPE) type_from = input;
    if (what == FollowType::ALL || what == FollowType::SHAPE) shape_from = input;
    return *this;
  }
  ASCENDRT_IGNORED(OpParamDef, AutoContiguous)
  ASCENDRT_IGNORED(OpParamDef, IgnoreContiguous)
  ASCENDRT_IGNORED(OpParamDef, Scalar)
  ASCENDRT_IGNORED(OpParamDef, ScalarList)
  ASCENDRT_IGNORED(OpParamDef, To)
  ASCENDRT_IGNORED(OpParamDef, Version)
  ASCENDRT_IGNORED(OpParamDef, Comment)
  ASCENDRT_IGNORED(OpParamDef, OutputShapeDependOnCompute)

  std::string name;
  Option option = REQUIRED;
  std::vector<int64_t> types;
  std::vector<int64_t> formats;
  bool any_combination = false;
  bool is_read = false;
  std::vector<ScalarVar> initial;
  std::string type_from;
  std::string shape_from;
};

#define ASCENDRT_ATTRIBUTE(Kind, ...)          \
  OpAttrDef& Kind() {                          \
    kind = #Kind;                              \
    return *this;                              \
  }                                            \
  OpAttrDef& Kind(__VA_ARGS__ value) {         \
    fallback = ascendrt::op_host::json(value); \
    return Kind();                             \
  }

struct OpAttrDef {
  ASCENDRT_SETTER(OpAttrDef, AttrType, Option, option = value)
  ASCENDRT_ATTRIBUTE(Bool, bool)
  ASCENDRT_ATTRIBUTE(Int, int64_t)
  ASCENDRT_ATTRIBUTE(Float, float)
  ASCENDRT_ATTRIBUTE(String, const char*)
  ASCENDRT_ATTRIBUTE(ListBool, const std::vector<bool>&)
  ASCENDRT_ATTRIBUTE(ListInt, const std::vector<int64_t>&)
  ASCENDRT_ATTRIBUTE(ListFloat, const std::vector<float>&)
  ASCENDRT_ATTRIBUTE(ListListInt, const std::vector<std::vector<int64_t>>&)
  ASCENDRT_IGNORED(OpAttrDef, Version)
  ASCENDRT_IGNORED(OpAttrDef, Comment)

  std::string name;
  Option option = REQUIRED;
  std::string kind;
  std::string fallback = "null";
};

template <class Entry>
Entry& named_entry(std::deque<Entry>& entries, const char* name) {
  for (Entry& entry : entries) {
    if (entry.name == name) return entry;
  }
  return entries.emplace_back(Entry{name});
}

// One chip's settings. Its inputs and outputs replace the operator's of the same name.
struct OpAICoreConfig {
  OpAICoreConfig(const char* /*chip*/ = nullptr) {}

  OpParamDef& Input(const char* name) { return named_entry(inputs, name); }
  OpParamDef& Output(const char* name) { return named_entry(outputs, name); }
  OpAICoreConfig& ExtendCfgInfo(const char* key, const char* value) {
    settings[key] = value;
    return *this;
  }
  ASCENDRT_IGNORED(OpAICoreConfig, DynamicCompileStaticFlag)
  ASCENDRT_IGNORED(OpAICoreConfig, DynamicFormatFlag)
  ASCENDRT_IGNORED(OpAICoreConfig, DynamicRankSupportFlag)
  ASCENDRT_IGNORED(OpAICoreConfig, DynamicShapeSupportFlag)
  ASCENDRT_IGNORED(OpAICoreConfig, NeedCheckSupportFlag)
  ASCENDRT_IGNORED(OpAICoreConfig, PrecisionReduceFlag)

  std::deque<OpParamDef> inputs;
  std::deque<OpParamDef> outputs;
  std::map<std::string, std::string> settings;
};

struct OpAICoreDef {
  ASCENDRT_SETTER(OpAICoreDef, SetTiling, ascendrt::op_host::TilingFunction,
                  functions->Tiling(value))
  OpAICoreDef& AddConfig(const char* chip, const OpAICoreConfig& config = {}) {
    chips[chip] = config;
    return *this;
  }
  ASCENDRT_IGNORED(OpAICoreDef, SetCheckSupport)
  ASCENDRT_IGNORED(OpAICoreDef, GetCheckSupport)
  ASCENDRT_IGNORED(OpAICoreDef, GetOpSelectFormat)
  ASCENDRT_IGNORED(OpAICoreDef, SetOpSelectFormat)
  ASCENDRT_IGNORED(OpAICoreDef, SetOpSupportInfo)
  ASCENDRT_IGNORED(OpAICoreDef, SetOpSpecInfo)
  ASCENDRT_IGNORED(OpAICoreDef, SetParamGeneralize)
  ASCENDRT_IGNORED(OpAICoreDef, LaunchWithZeroEleOutputTensors)

  ascendrt::op_host::Functions* functions;
  std::map<std::string, OpAICoreConfig> chips;
};

class OpDef {
 public:
  explicit OpDef(const char* name) : core_{&ascendrt::op_host::Functions::of(name)} {}

  // Every operator that the program defines, by name.
  static std::map<std::string, OpDef>& all();

  OpParamDef& Input(const char* name) { return common_.Input(name); }
  OpParamDef& Output(const char* name) { return common_.Output(name); }
  OpAttrDef& Attr(const char* name) { return named_entry(attributes_, name); }
  OpAICoreDef& AICore() { return core_; }
  ASCENDRT_SETTER(OpDef, SetInferShape, ascendrt::op_host::ShapeFunction,
                  core_.functions->InferShape(value))
  ASCENDRT_SETTER(OpDef, SetInferDataType, ascendrt::op_host::TypeFunction,
                  core_.functions->InferDataType(value))
  ASCENDRT_IGNORED(OpDef, SetInferShapeRange)
  ASCENDRT_IGNORED(OpDef, FormatMatchMode)
  ASCENDRT_IGNORED(OpDef, EnableFallBack)

  std::string describe() const;

 private:
  OpAICoreConfig common_;
  std::deque<OpAttrDef> attributes_;
  OpAICoreDef core_;
};

}  // namespace ops

#define ASCENDRT_JOIN_NOW(a, b) a##b
#define ASCENDRT_JOIN(a, b) ASCENDRT_JOIN_NOW(a, b)
#define ASCENDRT_AT_START \
  [[maybe_unused]] static const auto& ASCENDRT_JOIN(ascendrt_start_, __COUNTER__)

#define OP_ADD(Name, ...) ASCENDRT_AT_START = ::ops::OpDef::all().emplace(#Name, Name(#Name))
#define IMPL_OP(Name) ASCENDRT_AT_START = ::ascendrt::op_host::Functions::of(#Name)
#define IMPL_OP_OPTILING(Name) IMPL_OP(Name)
#define IMPL_OP_INFERSHAPE(Name) IMPL_OP(Name)
#define DEVICE_IMPL_OP_OPTILING(Name) IMPL_OP(Name)
