// `z = x + y` and its like, which work on whole tensors.
#pragma once

#include "ascendrt/vector/arithmetic.h"
#include "ascendrt/vector/compare.h"

namespace ascendrt::device {

// An operator can have no default argument, so the user's line comes in with its right operand.
template <class T>
struct Located {
  Located(const LocalTensor<T>& value, Site where = {}) : tensor(value), site(where) {}
  LocalTensor<T> tensor;
  Site site;
};

template <class Operation, class T>
struct Deferred {
  template <class U>
  void store_in(const LocalTensor<U>& dst) const {
    Operation::run(dst, left, right.tensor, right.site);
  }
  LocalTensor<T> left;
  Located<T> right;
};

template <CMPMODE kMode>
struct CompareTensors {
  template <class U, class T>
  static void run(const LocalTensor<U>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b,
                  Site site) {
    Compare(dst, a, b, kMode, a.GetSize(), site);
  }
};

#define ASCENDRT_ON_TENSORS(Name)                                                                \
  struct Name##Tensors {                                                                         \
    template <class T>                                                                           \
    static void run(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, \
                    Site site) {                                                                 \
      Name(dst, a, b, dst.GetSize(), site);                                                      \
    }                                                                                            \
  };
ASCENDRT_ON_TENSORS(Add)
ASCENDRT_ON_TENSORS(Sub)
ASCENDRT_ON_TENSORS(Mul)
ASCENDRT_ON_TENSORS(Div)
ASCENDRT_ON_TENSORS(And)
ASCENDRT_ON_TENSORS(Or)
#undef ASCENDRT_ON_TENSORS

}  // namespace ascendrt::device

namespace AscendC {

#define ASCENDRT_OPERATOR(symbol, Operation)                                                     \
  template <class T>                                                                             \
  ascendrt::device::Deferred<ascendrt::device::Operation, T> operator symbol(                    \
      const LocalTensor<T>& left, ascendrt::device::Given<ascendrt::device::Located<T>> right) { \
    return {left, right};                                                                        \
  }
ASCENDRT_OPERATOR(+, AddTensors)
ASCENDRT_OPERATOR(-, SubTensors)
ASCENDRT_OPERATOR(*, MulTensors)
ASCENDRT_OPERATOR(/, DivTensors)
ASCENDRT_OPERATOR(&, AndTensors)
ASCENDRT_OPERATOR(|, OrTensors)
ASCENDRT_OPERATOR(<, CompareTensors<CMPMODE::LT>)
ASCENDRT_OPERATOR(>, CompareTensors<CMPMODE::GT>)
ASCENDRT_OPERATOR(<=, CompareTensors<CMPMODE::LE>)
ASCENDRT_OPERATOR(>=, CompareTensors<CMPMODE::GE>)
ASCENDRT_OPERATOR(==, CompareTensors<CMPMODE::EQ>)
ASCENDRT_OPERATOR(!=, CompareTensors<CMPMODE::NE>)
#undef ASCENDRT_OPERATOR

}  // namespace AscendC
