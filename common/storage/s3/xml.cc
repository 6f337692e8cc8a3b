#include "common/storage/s3/xml.h"

#include <expat.h>

#include <algorithm>
#include <memory>

namespace weir::s3 {

Xml::Xml(std::string_view text) {
  // These bound the memory that a document can take.
  constexpr size_t kLongestPath = 256;
  constexpr size_t kMostElements = 100'000;

  const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser(
      XML_ParserCreate(nullptr), &XML_ParserFree);
  if (!parser) return;
  struct Reading {
    XML_Parser parser;
    decltype(elements_)& elements;
    std::string path{};
    std::string text{};
  } reading{parser.get(), elements_};
  XML_SetUserData(parser.get(), &reading);
  XML_SetElementHandler(
      parser.get(),
      [](void* data, const char* name, const char** /*attributes*/) {
        auto& state = *static_cast<Reading*>(data);
        state.path.append("/").append(name);
        state.text.clear();
        if (state.path.size() > kLongestPath || state.elements.size() > kMostElements) {
          XML_StopParser(state.parser, XML_FALSE);
        }
      },
      [](void* data, const char* /*name*/) {
        auto& state = *static_cast<Reading*>(data);
        state.elements.emplace_back(state.path, std::exchange(state.text, {}));
        state.path.erase(state.path.rfind('/'));
      });
  XML_SetCharacterDataHandler(parser.get(), [](void* data, const char* characters, int size) {
    static_cast<Reading*>(data)->text.append(characters, static_cast<size_t>(size));
  });
  XML_SetStartDoctypeDeclHandler(parser.get(),
                                 [](void* data, const char*, const char*, const char*, int) {
                                   XML_StopParser(static_cast<Reading*>(data)->parser, XML_FALSE);
                                 });
  // A store that is slow to join an upload's parts sends white space meanwhile.
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  if (XML_Parse(parser.get(), text.data(), static_cast<int>(text.size()), 1) != XML_STATUS_OK) {
    elements_.clear();
  }
}

std::string_view Xml::root() const {
  return elements_.empty() ? "" : std::string_view(elements_.back().first).substr(1);
}

std::vector<std::string> Xml::All(std::string_view path) const {
  const std::string ending = std::string("/").append(path);
  std::vector<std::string> texts;
  for (const auto& [whole_path, text] : elements_) {
    if (whole_path.ends_with(ending)) texts.push_back(text);
  }
  return texts;
}

std::string Xml::First(std::string_view path) const {
  const std::vector<std::string> texts = All(path);
  return texts.empty() ? "" : texts.front();
}

}  // namespace weir::s3
