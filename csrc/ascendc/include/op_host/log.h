// An operator's logging. Errors are printed, and become the message of the failed call.
#pragma once

#ifdef ASCENDRT_OP_HOST

#include "ascendrt/op_host/prelude.h"

namespace ascendrt::op_host {

template <class T>
auto printable(const T& value) {
  if constexpr (std::is_same_v<T, std::string>) {
    return value.c_str();
  } else {
    return value;
  }
}

template <class... Values>
void log_error(const std::string& format, const Values&... values) {
  std::fprintf(stderr, (format + "\n").c_str(), printable(values)...);
}

template <class... Values>
void log_invalid(const char* what, const Values&... values) {
  std::cerr << "invalid " << what;
  ((std::cerr << ": " << values), ...) << "\n";
}

}  // namespace ascendrt::op_host

namespace Ops::Base {

inline std::string ToString(ge::DataType type) {
  return ge::TypeUtils::DataTypeToSerialString(type);
}
inline std::string ToString(ge::Format format) {
  return ge::TypeUtils::FormatToSerialString(format);
}
inline std::string ToString(const gert::Shape& shape) {
  std::string text;
  for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) {
    text += (axis == 0 ? "" : ", ") + std::to_string(shape[axis]);
  }
  return "[" + text + "]";
}

template <class Source>
const char* GetOpInfo(const Source&) {
  return "";
}
inline const char* GetSafeStr(const char* text) { return text != nullptr ? text : ""; }

}  // namespace Ops::Base

enum { DLOG_DEBUG, DLOG_INFO, DLOG_WARN, DLOG_ERROR };

#define ASCENDRT_QUIET(...) static_cast<void>(0)
#define ASCENDRT_LOUD(source, ...) ::ascendrt::op_host::log_error(__VA_ARGS__)
#define ASCENDRT_INVALID(what, source, ...) ::ascendrt::op_host::log_invalid(what, __VA_ARGS__)

// clang-format off
#define CheckLogLevel(...) 0
#define AlogCheckDebugLevel(...) 0
#define AlogRecord ASCENDRT_QUIET
#define OpLogSub(module, level, ...) ((level) == DLOG_ERROR ? ASCENDRT_LOUD(__VA_ARGS__) : void())
#define OP_LOGD(...) ASCENDRT_QUIET()
#define OP_LOGI(...) ASCENDRT_QUIET()
#define OP_LOGW(...) ASCENDRT_QUIET()
#define OP_EVENT(...) ASCENDRT_QUIET()
#define D_OP_LOGD(...) ASCENDRT_QUIET()
#define D_OP_LOGI(...) ASCENDRT_QUIET()
#define D_OP_LOGW(...) ASCENDRT_QUIET()
#define OP_LOGE(...) ASCENDRT_LOUD(__VA_ARGS__)
#define D_OP_LOGE(...) ASCENDRT_LOUD(__VA_ARGS__)
#define OP_LOGE_WITHOUT_REPORT(...) ASCENDRT_LOUD(__VA_ARGS__)
#define REPORT_INNER_ERR_MSG(...) ASCENDRT_LOUD(__VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE(...) ASCENDRT_INVALID("dtype", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE_WITH_REASON(...) ASCENDRT_INVALID("dtype", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPES_WITH_REASON(...) ASCENDRT_INVALID("dtype", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPE(...) ASCENDRT_INVALID("shape", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPE_WITH_REASON(...) ASCENDRT_INVALID("shape", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPES_WITH_REASON(...) ASCENDRT_INVALID("shape", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIM(...) ASCENDRT_INVALID("rank", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIM_WITH_REASON(...) ASCENDRT_INVALID("rank", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIMS_WITH_REASON(...) ASCENDRT_INVALID("rank", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZE(...) ASCENDRT_INVALID("size", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZE_WITH_REASON(...) ASCENDRT_INVALID("size", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZES_WITH_REASON(...) ASCENDRT_INVALID("size", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE(...) ASCENDRT_INVALID("value", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE_WITH_REASON(...) ASCENDRT_INVALID("value", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUES_WITH_REASON(...) ASCENDRT_INVALID("value", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMAT(...) ASCENDRT_INVALID("format", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMAT_WITH_REASON(...) ASCENDRT_INVALID("format", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMATS_WITH_REASON(...) ASCENDRT_INVALID("format", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_TENSORNUM(...) ASCENDRT_INVALID("number of tensors", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_TENSORNUM_WITH_REASON(...) ASCENDRT_INVALID("number of tensors", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_TENSORNUMS_WITH_REASON(...) ASCENDRT_INVALID("number of tensors", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_LISTSIZE(...) ASCENDRT_INVALID("list length", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_LISTSIZE_WITH_REASON(...) ASCENDRT_INVALID("list length", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_LISTSIZES_WITH_REASON(...) ASCENDRT_INVALID("list length", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_STRIDE(...) ASCENDRT_INVALID("stride", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_ARGUMENT_WITH_REASON(...) ASCENDRT_INVALID("argument", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_CONFIG_WITH_REASON(...) ASCENDRT_INVALID("configuration", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_ATTR(...) ASCENDRT_INVALID("attr", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_ATTR_SIZE(...) ASCENDRT_INVALID("attr size", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT(...) ASCENDRT_INVALID("input", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_SHAPE(...) ASCENDRT_INVALID("input shape", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_DTYPE(...) ASCENDRT_INVALID("input dtype", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_FORMAT(...) ASCENDRT_INVALID("input format", __VA_ARGS__)
#define OP_LOGE_WITH_INVALID_INPUT_SHAPESIZE(...) ASCENDRT_INVALID("input shapesize", __VA_ARGS__)
// clang-format on

#define OP_CHECK_IF(condition, log, leave) \
  do {                                     \
    if (condition) {                       \
      log;                                 \
      leave;                               \
    }                                      \
  } while (0)
#define OP_CHECK_NULL_WITH_CONTEXT(context, pointer)                                        \
  OP_CHECK_IF((pointer) == nullptr, ::ascendrt::op_host::log_error("%s is null", #pointer), \
              return ge::GRAPH_FAILED)
#define OP_LOGE_IF(condition, result, ...) \
  OP_CHECK_IF(condition, ASCENDRT_LOUD(__VA_ARGS__), return result)

#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

#endif
