// One cell of state, as one allocation. Its record is also its form in a file, which
// docs/formats.md specifies.

#ifndef WEIR_EXECUTOR_STATE_CELL_H_
#define WEIR_EXECUTOR_STATE_CELL_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "weir/internal/bytes.h"
#include "weir/internal/state_table.h"

namespace weir::executor {

using internal::StateCell;

// A key and a slot.
using CellId = std::pair<std::string_view, int64_t>;

struct CellRecord {
  StateCell cell;
  bool erased = false;  // It stands for the removal of the cell with that key and slot.

  void AppendTo(std::string& out) const;
  // The views point into the reader's bytes.
  static CellRecord Read(internal::ByteReader& in);
};

// Its record never changes, so a snapshot can read it while later batches run.
class Cell {
 public:
  struct Deleter {
    void operator()(Cell* cell) const { ::operator delete(cell); }
  };
  using Ptr = std::unique_ptr<Cell, Deleter>;

  static Ptr Make(std::string_view record);

  std::string_view record() const { return {reinterpret_cast<const char*>(this + 1), size_}; }

  CellId id() const {
    internal::ByteReader in(record());
    const std::string_view key = in.Sized();
    return {key, in.Zigzag()};
  }

  CellRecord Parse() const {
    internal::ByteReader in(record());
    return CellRecord::Read(in);
  }

  // What it takes from the allocator, which adds a word and rounds up to two.
  int64_t footprint() const { return static_cast<int64_t>(sizeof(Cell) + size_ + 23) / 16 * 16; }

  // Where it is in its lane's list of changes, if it is there at all.
  uint32_t change_index = 0;

 private:
  explicit Cell(uint32_t size) : size_(size) {}

  uint32_t size_;
};

}  // namespace weir::executor

#endif  // WEIR_EXECUTOR_STATE_CELL_H_
