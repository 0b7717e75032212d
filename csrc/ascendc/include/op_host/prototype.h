// REG_OP, which describes an operator to the graph engine. Its OpDef says the same to us, so the
// chain of calls is only made to compile.
#pragma once

#ifdef ASCENDRT_OP_HOST

#include "ascendrt/op_host/prelude.h"

namespace ascendrt::op_host {

struct Prototype {
  constexpr Prototype next() const { return {}; }
};

}  // namespace ascendrt::op_host

#define REG_OP(Name) ASCENDRT_AT_START = ::ascendrt::op_host::Prototype()
#define INPUT(...) next()
#define OPTIONAL_INPUT(...) next()
#define DYNAMIC_INPUT(...) next()
#define OUTPUT(...) next()
#define DYNAMIC_OUTPUT(...) next()
#define ATTR(...) next()
#define REQUIRED_ATTR(...) next()
#define DATATYPE(...) next()
#define OP_END_FACTORY_REG(Name) next();

#endif
