#include "tests/sim/fibers.h"

#include <ucontext.h>

#include <array>
#include <exception>
#include <utility>

namespace weir::sim {

struct Fibers::Fiber {
  using Stack = std::array<char, 256 << 10>;

  std::unique_ptr<Stack> stack = std::make_unique_for_overwrite<Stack>();
  ucontext_t own{};
  ucontext_t caller{};
  std::function<void()> work;  // Null once it has ended.
  std::exception_ptr thrown;
};

Fibers::Fibers() = default;
Fibers::~Fibers() = default;

void Fibers::Start(std::function<void()> work) {
  if (free_.empty()) free_.push_back(all_.emplace_back(std::make_unique<Fiber>()).get());
  Fiber& fiber = *free_.back();
  free_.pop_back();
  fiber.work = std::move(work);
  getcontext(&fiber.own);
  fiber.own.uc_stack.ss_sp = fiber.stack->data();
  fiber.own.uc_stack.ss_size = fiber.stack->size();
  fiber.own.uc_link = &fiber.caller;
  makecontext(&fiber.own, &Main, 0);
  Enter(fiber);
}

void Fibers::Pause(const std::function<void(std::function<void()>)>& schedule) {
  Fiber& fiber = *running_;
  schedule([this, &fiber] { Enter(fiber); });
  swapcontext(&fiber.own, &fiber.caller);
}

void Fibers::Main() {
  Fiber& fiber = *entering_;
  try {
    fiber.work();
  } catch (...) {
    fiber.thrown = std::current_exception();
  }
  fiber.work = nullptr;
}

void Fibers::Enter(Fiber& fiber) {
  Fiber* const outer = std::exchange(running_, &fiber);
  entering_ = &fiber;
  swapcontext(&fiber.caller, &fiber.own);
  running_ = outer;
  if (fiber.work) return;
  free_.push_back(&fiber);
  if (fiber.thrown) std::rethrow_exception(std::exchange(fiber.thrown, nullptr));
}

}  // namespace weir::sim
