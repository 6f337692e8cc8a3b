#ifndef WEIR_TESTS_SIM_FIBERS_H_
#define WEIR_TESTS_SIM_FIBERS_H_

#include <functional>
#include <memory>
#include <vector>

namespace weir::sim {

// Stands in for threads. Each piece of work has a stack of its own, so it can stop in the middle of
// a blocking call, but only one runs at a time and the caller says which. For one thread.
class Fibers {
 public:
  Fibers();
  Fibers(const Fibers&) = delete;
  Fibers& operator=(const Fibers&) = delete;
  ~Fibers();

  // Runs `work` until it ends or pauses, and throws what it throws.
  void Start(std::function<void()> work);

  // Whether the caller is such work.
  bool inside() const { return running_ != nullptr; }

  // Pauses the caller. `schedule` is first given the function that lets it go on, to call later.
  void Pause(const std::function<void(std::function<void()>)>& schedule);

  bool all_ended() const { return free_.size() == all_.size(); }

 private:
  struct Fiber;

  static void Main();
  void Enter(Fiber& fiber);

  std::vector<std::unique_ptr<Fiber>> all_;
  std::vector<Fiber*> free_;
  Fiber* running_ = nullptr;
  static inline Fiber* entering_ = nullptr;  // makecontext() cannot pass a pointer.
};

}  // namespace weir::sim

#endif  // WEIR_TESTS_SIM_FIBERS_H_
