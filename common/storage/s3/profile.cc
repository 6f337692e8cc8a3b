#include "common/storage/s3/profile.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "common/config_file.h"
#include "common/status.h"

namespace weir::s3 {
namespace {

using Sections = std::map<std::string, Fields>;

// Without white space or quotes round it.
std::string Bare(std::string text) {
  absl::StripAsciiWhitespace(&text);
  const bool quoted = text.size() > 1 && text.front() == text.back() &&
                      (text.front() == '"' || text.front() == '\'');
  return quoted ? text.substr(1, text.size() - 2) : text;
}

std::string WithoutComment(const std::string& line) {
  for (size_t at = 0; (at = line.find_first_of("#;", at)) != std::string::npos; ++at) {
    if (at == 0 || line[at - 1] == ' ' || line[at - 1] == '\t') return line.substr(0, at);
  }
  return line;
}

// With one space after its kind, as in "profile dev".
std::string SectionName(const std::string& text) {
  const size_t space = text.find_first_of(" \t");
  return space == std::string::npos ? text : text.substr(0, space) + " " + Bare(text.substr(space));
}

// A setting that is indented under "s3 =" gets a name such as "s3.endpoint_url".
absl::StatusOr<Sections> ReadSections(const std::string& path) {
  Sections sections;
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) return sections;
  WEIR_ASSIGN_OR_RETURN(const std::string text, ReadConfigFile(path));
  Fields* section = nullptr;
  std::string group;
  size_t group_indent = 0;
  int number = 0;
  for (const auto whole_line : absl::StrSplit(text, '\n')) {
    ++number;
    const std::string line = WithoutComment(std::string(whole_line));
    const size_t indent = line.find_first_not_of(" \t\r");
    if (indent == std::string::npos) continue;
    if (const size_t end = line.find(']'); line[indent] == '[' && end != std::string::npos) {
      section = &sections[SectionName(Bare(line.substr(indent + 1, end - indent - 1)))];
      group.clear();
      continue;
    }
    const size_t equals = line.find_first_of("=:");
    if (section == nullptr || equals == std::string::npos) {
      return Error(Code::kInvalidArgument,
                   "{} line {}: expected [SECTION], or NAME = VALUE below one", path, number);
    }
    const std::string name = absl::AsciiStrToLower(Bare(line.substr(0, equals)));
    const std::string value = Bare(line.substr(equals + 1));
    if (indent <= group_indent) group.clear();
    (*section)[group + name] = value;
    if (group.empty() && value.empty()) {
      group = name + ".";
      group_indent = indent;
    }
  }
  return sections;
}

std::string SharedFile(const Fields& variables, const char* variable, const char* usual) {
  std::string path = ValueOf(variables, variable);
  if (path.empty()) path = usual;
  const std::string home = ValueOf(variables, "HOME");
  return path.starts_with("~/") && !home.empty() ? home + path.substr(1) : path;
}

}  // namespace

absl::StatusOr<Profile> ReadProfile(const Fields& variables) {
  Profile profile{ValueOf(variables, "AWS_PROFILE"), {}};
  if (profile.name.empty()) profile.name = ValueOf(variables, "AWS_DEFAULT_PROFILE");
  if (profile.name.empty()) profile.name = "default";
  const std::string config_path = SharedFile(variables, "AWS_CONFIG_FILE", "~/.aws/config");
  const std::string keys_path =
      SharedFile(variables, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
  WEIR_ASSIGN_OR_RETURN(Sections config, ReadSections(config_path));
  WEIR_ASSIGN_OR_RETURN(Sections keys, ReadSections(keys_path));

  const std::string heading = "profile " + profile.name;
  if (profile.name != "default" && !keys.contains(profile.name) && !config.contains(heading)) {
    return Error(
        Code::kInvalidArgument,
        "there is no AWS profile '{}'; add [{}] to {} or [{}] to {}, or change AWS_PROFILE",
        profile.name, profile.name, keys_path, heading, config_path);
  }
  // The first to set a name wins. Keys come from one file, so that no stale token joins them.
  profile.settings = keys[profile.name];
  const bool has_keys = profile.settings.contains("aws_access_key_id");
  Fields& rest = config[heading];
  if (profile.name == "default") rest.merge(config["default"]);
  if (has_keys) std::erase_if(rest, [](const auto& one) { return one.first.ends_with("_token"); });
  profile.settings.merge(rest);
  for (const auto& [name, value] : config["services " + ValueOf(profile.settings, "services")]) {
    profile.settings["services." + name] = value;
  }
  return profile;
}

}  // namespace weir::s3
