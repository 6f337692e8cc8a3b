#include "executor/state/cell.h"

#include <cstring>
#include <new>
#include <stdexcept>

namespace weir::executor {
namespace {

constexpr size_t kMaxRecordBytes = 1 << 30;

enum Form : uint8_t { kErased, kPlain, kWithDueTime };

}  // namespace

void CellRecord::AppendTo(std::string& out) const {
  internal::AppendSized(cell.key, out);
  internal::AppendZigzag(cell.slot, out);
  internal::AppendVarint(erased ? kErased : cell.due ? kWithDueTime : kPlain, out);
  if (erased) return;
  if (cell.due) internal::AppendZigzag(*cell.due, out);
  internal::AppendSized(cell.value, out);
}

CellRecord CellRecord::Read(internal::ByteReader& in) {
  CellRecord record{{in.Sized(), in.Zigzag()}};
  const uint64_t form = in.Varint();
  if (form > kWithDueTime) in.Fail();
  record.erased = form == kErased;
  if (form == kWithDueTime) record.cell.due = in.Zigzag();
  if (!record.erased) record.cell.value = in.Sized();
  return record;
}

Cell::Ptr Cell::Make(std::string_view record) {
  if (record.size() > kMaxRecordBytes) {
    throw std::length_error("one key's state is over 1 GiB; spread it over more keys");
  }
  void* memory = ::operator new(sizeof(Cell) + record.size());
  std::memcpy(static_cast<char*>(memory) + sizeof(Cell), record.data(), record.size());
  return Ptr(new (memory) Cell(static_cast<uint32_t>(record.size())));
}

}  // namespace weir::executor
