// Works out row types from the functions that a job passes.

#ifndef WEIR_INTERNAL_TRAITS_H_
#define WEIR_INTERNAL_TRAITS_H_

#include <functional>
#include <ranges>
#include <type_traits>
#include <utility>

#include "weir/emitter.h"

namespace weir::internal {

// Stands for a row type that the job did not spell out.
struct Deduce;

template <typename Fn, typename T>
using ResultOf = std::remove_cvref_t<std::invoke_result_t<const Fn&, const T&>>;

template <typename R, typename A, typename U>
U EmittedBy(const std::function<R(A, Emitter<U>&)>&);
template <typename R, typename A, typename B, typename U>
U EmittedBy(const std::function<R(A, B, Emitter<U>&)>&);

// U if it was given, else the U of Fn's last parameter, Emitter<U>&.
template <typename U, typename Fn>
struct Emitted {
  using Type = U;
};
template <typename Fn>
struct Emitted<Deduce, Fn> {
  using Type = decltype(EmittedBy(std::function(std::declval<Fn>())));
};

template <typename T>
concept Pair = std::is_same_v<T, std::pair<typename T::first_type, typename T::second_type>>;

}  // namespace weir::internal

#endif  // WEIR_INTERNAL_TRAITS_H_
