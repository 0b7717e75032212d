// Has the compiler describe a type, as constant 32-bit words that ascendrt/_compile/layouts.py
// reads from the object file. The NPU's compiler takes this file too, and it includes no standard
// header.
#pragma once

namespace ascendrt::layout {

// The order is shared with the reader.
enum Kind : unsigned {
  kOther,
  kBool,
  kSigned,
  kUnsigned,
  kFloat,
  kBfloat,
  kPointer,
  kArray,
  kRecord
};
enum Presence : unsigned { kAbsent, kPresent, kUnaddressable };

template <typename...>
struct Always {
  using Void = void;
};
template <typename... T>
using Void = typename Always<T...>::Void;

// kCode is a scalar's kind, with its size from bit 8 on.
template <Kind kKind, unsigned kBytes>
struct Described {
  static constexpr unsigned kCode = kKind | kBytes << 8U;
};

template <typename T, typename = void>
struct Integer : Described<kOther, 0> {};
template <typename T>
struct Integer<T, Void<decltype(static_cast<T>(0) % 1), decltype(static_cast<int>(T{}))>>
    : Described<(static_cast<T>(-1) < static_cast<T>(0) ? kSigned : kUnsigned), sizeof(T)> {};

template <typename T, bool kIsClass = __is_class(T) || __is_union(T), bool kIsEnum = __is_enum(T)>
struct Description : Integer<T> {};
template <typename T>
struct Description<T, true, false> : Described<kOther, 0> {};
template <typename T>
struct Description<T, false, true> : Description<__underlying_type(T)> {};
template <typename T>
struct Description<T*, false, false> : Described<kPointer, sizeof(T*)> {};
template <>
struct Description<bool> : Described<kBool, 1> {};
template <>
struct Description<float> : Described<kFloat, 4> {};
template <>
struct Description<double> : Described<kFloat, 8> {};

template <typename T>
struct Unqualified {
  using Type = T;
};
template <typename T>
struct Unqualified<const T> : Unqualified<T> {};
template <typename T>
struct Unqualified<volatile T> : Unqualified<T> {};
template <typename T>
struct Unqualified<const volatile T> : Unqualified<T> {};

template <typename T, typename = void>
struct Pointee : Described<kOther, 0> {};
template <typename T, typename Any>
struct Pointee<T*, Any> : Description<typename Unqualified<T>::Type> {};

#ifdef __CCE_AICORE__
template <>
struct Description<half> : Described<kFloat, 2> {};
template <>
struct Description<bfloat16_t> : Described<kBfloat, 2> {};

// On an NPU __gm__ is part of the type. Where it is not, this specialisation adds nothing.
template <typename T>
struct Pointee<__gm__ T*, void> : Description<typename Unqualified<T>::Type> {};
#endif

// `Fields<T>` is generated. It tries each member name that the source has on T.
template <typename T, template <typename> class Fields,
          typename Plain = typename Unqualified<T>::Type,
          bool kIsRecord = (__is_class(T) || __is_union(T)) && Description<Plain>::kCode == kOther>
struct Facts {
  unsigned code = Description<Plain>::kCode, size = sizeof(T), alignment = alignof(T);
  unsigned pointee = Pointee<Plain>::kCode;
};
template <typename T, template <typename> class Fields, typename Plain>
struct Facts<T, Fields, Plain, true> {
  unsigned code = kRecord, size = sizeof(T), alignment = alignof(T);
  unsigned nature = __is_empty(T) + 2 * __is_polymorphic(T);
  Fields<Plain> fields;
};
template <typename T, unsigned long kLength, template <typename> class Fields, typename Plain>
struct Facts<T[kLength], Fields, Plain, false> {
  unsigned code = kArray, size = sizeof(T[kLength]), alignment = alignof(T), unused = 0;
  Facts<T, Fields> element;
};

template <Presence kPresence>
struct Found {
  unsigned presence = kPresence;
};

// A bit-field is an lvalue, and an enumerator is not.
template <typename Type>
struct Lvalue {};
template <typename Type>
struct Lvalue<Type&> : Always<> {};

// An array cannot hold functions, so this leaves out member functions.
template <typename Type, typename = void>
struct DataMember {};
template <typename Type>
struct DataMember<Type, Void<Type (*)[1]>> {
  using Data = void;
};

// What `&T::name` is: `Data` exists for a data member, and `Other` for a static one.
template <typename Address>
struct Member {
  using Other = void;
};
template <typename Type, typename Owner>
struct Member<Type Owner::*> : DataMember<Type> {};

template <unsigned kIndex, typename First, typename... Rest>
struct Nth : Nth<kIndex - 1, Rest...> {};
template <typename First, typename... Rest>
struct Nth<0, First, Rest...> {
  using Type = First;
};

template <typename Function, unsigned kIndex>
struct ParameterOf;
template <typename Result, typename... All, bool kNoThrow, unsigned kIndex>
struct ParameterOf<Result (*)(All...) noexcept(kNoThrow), kIndex> : Nth<kIndex, All...> {};
template <typename Function, unsigned kIndex>
using Parameter = typename ParameterOf<Function, kIndex>::Type;

template <typename Function, template <typename> class Fields>
struct Parameters {
  unsigned more = 0;
};
template <typename Result, typename First, typename... Rest, template <typename> class Fields>
struct Parameters<Result (*)(First, Rest...), Fields> {
  unsigned more = 1;
  Facts<First, Fields> first;
  Parameters<Result (*)(Rest...), Fields> rest;
};
template <typename Result, typename... All, template <typename> class Fields>
struct Parameters<Result (*)(All...) noexcept, Fields> : Parameters<Result (*)(All...), Fields> {};

}  // namespace ascendrt::layout
