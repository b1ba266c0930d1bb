#include "config/yaml.hpp"

#include <fmt/ranges.h>
#include <yaml-cpp/emitter.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "base/text_file.hpp"

namespace trainhost {
namespace {

constexpr uintmax_t kMaxFileBytes = 1U << 20U;
constexpr size_t kMaxDepth = 32;
constexpr size_t kMaxExpandedBytes = 32U << 20U;

// Builds the tree from the parser's events: yaml-cpp's own nodes accept duplicate keys.
class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(std::string name, bool numbered) : name_(std::move(name)), numbered_(numbered) {}

  std::string where(const YAML::Mark& mark) const {
    return numbered_ ? fmt::format("{}:{}", name_, std::max(mark.line, 0) + 1) : name_;
  }
  Setting take_root() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add(make(Setting::Kind::null, mark), anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    Setting scalar = make(Setting::Kind::scalar, mark);
    scalar.text = value;
    add(std::move(scalar), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    if (!anchors_.contains(anchor)) reject("{}: an alias refers to its own container", where(mark));
    charge(anchors_.at(anchor), open_.size());
    add(anchors_.at(anchor), YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({make(Setting::Kind::list, mark), anchor, {}, {}});
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({make(Setting::Kind::map, mark), anchor, {}, {}});
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Container {
    Setting setting;
    YAML::anchor_t anchor;
    std::optional<Setting> key;                 // that awaits its value
    std::map<std::string, std::string> places;  // of the keys so far
  };

  Setting make(Setting::Kind kind, const YAML::Mark& mark) {
    Setting setting;
    setting.kind = kind;
    setting.where = where(mark);
    charge(setting, open_.size());
    return setting;
  }

  void charge(const Setting& setting, size_t depth) {
    expanded_bytes_ += sizeof setting + setting.text.size() + setting.key.size();
    if (depth > kMaxDepth) reject("{}: nested more than {} deep", setting.where, kMaxDepth);
    if (expanded_bytes_ > kMaxExpandedBytes) {
      reject("{}: too many values, with aliases expanded, for a config", setting.where);
    }
    for (const Setting& item : setting.items) charge(item, depth + 1);
  }

  void close() {
    Container container = std::move(open_.back());
    open_.pop_back();
    if (container.places.contains("<<")) merge(container);
    add(std::move(container.setting), container.anchor);
  }

  // `<<: *defaults` supplies the keys that a map does not set itself.
  static void merge(Container& map) {
    std::vector<Setting>& items = map.setting.items;
    const auto found = std::ranges::find(items, "<<", &Setting::key);
    const std::vector<Setting> sources =
        found->kind == Setting::Kind::list ? found->items : std::vector{*found};
    items.erase(found);
    for (const Setting& source : sources) {
      if (source.kind != Setting::Kind::map) source.reject_as_not("keys and values after <<");
      for (const Setting& item : source.items) {
        if (map.places.emplace(item.key, item.where).second) items.push_back(item);
      }
    }
  }

  void add(Setting setting, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      charge(setting, 0);
      anchors_[anchor] = setting;
    }
    if (open_.empty()) {
      add_document(std::move(setting));
      return;
    }
    Container& parent = open_.back();
    if (parent.setting.kind == Setting::Kind::map && !parent.key) {
      check_key(setting, parent);
      parent.key = std::move(setting);
      return;
    }
    if (parent.key) {
      setting.key = parent.key->text;
      setting.where = parent.key->where;
      parent.key.reset();
    }
    parent.setting.items.push_back(std::move(setting));
  }

  static void check_key(const Setting& key, Container& parent) {
    if (key.kind != Setting::Kind::scalar || key.text.size() > 200) {
      reject("{}: expected a name as the key; put text that holds braces in quotes", key.where);
    }
    const auto [first, is_new] = parent.places.emplace(key.text, key.where);
    if (!is_new) {
      reject("{}: duplicate key {}, first set at {}; keep one", key.where, key.text, first->second);
    }
  }

  void add_document(Setting document) {
    // A stray comma makes the parser report empty documents without end.
    if (++documents_ > 8)
      reject("{}: this is not valid YAML; check for a stray comma", document.where);
    if (document.kind == Setting::Kind::null && documents_ > 1) return;
    if (root_.kind != Setting::Kind::null) {
      reject("{}: a second YAML document starts here; keep one to a file", document.where);
    }
    root_ = std::move(document);
  }

  std::string name_;
  bool numbered_;
  Setting root_;
  std::vector<Container> open_;
  std::map<YAML::anchor_t, Setting> anchors_;
  size_t expanded_bytes_ = 0;
  int documents_ = 0;
};

void assign_paths(Setting& setting, const std::string& path) {
  setting.path = path;
  for (size_t i = 0; i < setting.items.size(); ++i) {
    Setting& item = setting.items[i];
    assign_paths(item, setting.kind == Setting::Kind::list
                           ? fmt::format("{}[{}]", path, i)
                           : fmt::format("{}{}{}", path, path.empty() ? "" : ".", item.key));
  }
}

// yaml-cpp reports a tab as some other fault, or reads the line at the wrong depth.
void check_indentation(const std::string& text, const TreeBuilder& builder) {
  std::istringstream lines(text);
  YAML::Mark mark;
  for (std::string line; std::getline(lines, line); ++mark.line) {
    const std::string_view content = trimmed(line);
    if (content.empty() || content.starts_with('#')) continue;
    if (line.find_first_not_of(' ') < static_cast<size_t>(content.data() - line.data())) {
      reject("{}: indented with a tab or a no-break space; YAML needs plain spaces",
             builder.where(mark));
    }
  }
}

Setting parse(const std::string& text, const std::string& name, bool numbered,
              const std::string& path) {
  TreeBuilder builder(name, numbered);
  check_indentation(text, builder);
  try {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    while (parser.HandleNextDocument(builder)) {
    }
  } catch (const YAML::Exception& error) {
    reject("{}: this is not valid YAML ({}); check the indentation, quotes and brackets up to here",
           builder.where(error.mark), error.msg);
  }
  Setting root = builder.take_root();
  if (root.where.empty()) root.where = name;
  assign_paths(root, path);
  return root;
}

}  // namespace

Setting read_yaml_file(const std::filesystem::path& path) {
  std::error_code error;
  if (const uintmax_t size = std::filesystem::file_size(path, error);
      !error && size > kMaxFileBytes) {
    reject("{}: a config may be at most {}; is this the right file?", path.string(),
           format_bytes(kMaxFileBytes));
  }
  return parse_yaml(read_text_file(path), path.string());
}

Setting parse_yaml(const std::string& text, const std::string& name) {
  return parse(text, name, true, "");
}

Setting parse_yaml_value(const std::string& text, const std::string& where,
                         const std::string& path) {
  return parse(text, where, false, path);
}

std::string yaml_text(std::string_view text) {
  YAML::Emitter emitter;
  emitter << YAML::DoubleQuoted << std::string(text);
  return emitter.c_str();
}

std::string yaml_real(double value) {
  std::string text = fmt::format("{}", value);
  // YAML 1.1 takes 1e-05 for text.
  if (text.find('.') == std::string::npos) text.insert(std::min(text.find('e'), text.size()), ".0");
  return text;
}

std::string yaml_flow(const Setting& setting) {
  const auto scalar = [](const std::string& text) {
    if (lowercase(text).find("e-") != std::string::npos) {
      if (const std::optional<double> number = parse_real(text)) return yaml_real(*number);
    }
    const bool plain = !text.empty() && text != "-" && lowercase(text) != "null" &&
                       lowercase(text).find_first_not_of(
                           "abcdefghijklmnopqrstuvwxyz0123456789_.-") == std::string::npos;
    return plain ? text : yaml_text(text);
  };
  if (setting.kind == Setting::Kind::null) return "null";
  if (setting.kind == Setting::Kind::scalar) return scalar(setting.text);
  const bool is_map = setting.kind == Setting::Kind::map;
  std::vector<std::string> items;
  items.reserve(setting.items.size());
  for (const Setting& item : setting.items) {
    items.push_back((is_map ? scalar(item.key) + ": " : "") + yaml_flow(item));
  }
  return fmt::format("{}{}{}", is_map ? '{' : '[', fmt::join(items, ", "), is_map ? '}' : ']');
}

}  // namespace trainhost
