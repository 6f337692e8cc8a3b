// Lets a struct cross a shuffle:
//
//   struct Click {
//     std::string user;
//     int64_t count = 0;
//     using Fields = weir::Fields<weir::Field<1, &Click::user>, weir::Field<2, &Click::count>>;
//   };
//
// Integers, enums, bool, float, double, strings, string views, Records, Protobuf messages, and
// pairs, tuples, optionals and vectors of all these need no declaration.

#ifndef WEIR_FIELDS_H_
#define WEIR_FIELDS_H_

#include <cstdint>

namespace weir {

// The number, not the member's name, is the field's identity.
template <uint32_t kNumber, auto kMember>
struct Field {};

// In rising order of number, from 1 up. The struct must be default-constructible.
template <typename... Field>
struct Fields {};

}  // namespace weir

#endif  // WEIR_FIELDS_H_
