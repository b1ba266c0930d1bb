#include "formats/column_names.hpp"

#include <algorithm>
#include <boost/regex.hpp>
#include <string>

#include "base/text.hpp"

namespace trainhost {
namespace {

constexpr size_t kLongestName = 64;

// A name in small letters with single spaces: "userID (raw)" is "user id raw".
std::string words_in(std::string_view name) {
  std::string words;
  char previous = ' ';
  for (char c : name.substr(0, kLongestName)) {
    if (std::string_view("_-.:/()[]").find(c) != std::string_view::npos) c = ' ';
    if (c >= 'A' && c <= 'Z' && previous >= 'a' && previous <= 'z') words += ' ';
    if (c != ' ' || previous != ' ') words += c;
    previous = c;
  }
  return lowercase(trimmed(words));
}

}  // namespace

bool is_time_name(std::string_view name) {
  static const boost::regex pattern(
      R"((t|time|time[ _]?stamp|date|date[ _/]?time))"
      R"(([ _]?[(\[][^)\]]*[)\]]|[ _](s|sec|secs|seconds|ms|us|ns|utc))?)",
      boost::regex::icase);
  return !name.starts_with("T ") && name != "T" && !name.starts_with("T(") &&
         !name.starts_with("T[") &&  // a capital T is a temperature
         name.size() <= kLongestName && boost::regex_match(name.begin(), name.end(), pattern);
}

bool hints_at_time(std::string_view name) {
  static const boost::regex pattern(
      R"(time|date|elapsed|\b(seconds?|secs?|millis|micros|epoch|ticks?|clock|zeit|datum)\b)"
      R"(|^(ts|ds|ms|us|year)$)");
  return is_time_name(name) || boost::regex_search(words_in(name), pattern);
}

Naming naming_of(std::string_view name) {
  static const boost::regex pattern(
      R"(((?:subject|patient|user|participant|person|speaker|volunteer|customer))"
      R"((?: ?(?:id|no|nr|number))?))"
      R"(|((?:series|unique|unit|engine|machine|device|sensor|station|site|store|item|session|trial|)"
      R"(run|recording|sequence|group|batch|meter|symbol|ticker|vehicle|asset)( ?(?:id|no|nr|number))?))"
      R"(|(id|id .*|.* id|uuid|guid|uid|unnamed 0))"
      R"(|(#|(?:.* )?(?:index|idx|no|nr|num|number|row|record|sample|serial|key|seq|counter)))");
  const std::string words = words_in(name);
  boost::smatch match;
  if (!boost::regex_match(words, match, pattern)) return Naming::nothing;
  if (match[1].matched) return Naming::person;
  if (match[2].matched) return match[3].matched ? Naming::thing_id : Naming::thing;
  return match[4].matched ? Naming::id : Naming::number;
}

bool is_answer_name(std::string_view name) {
  const std::string word = lowercase(name);
  return word == "label" || word == "labels" || word == "target";
}

bool is_remark_name(std::string_view name) {
  static const boost::regex pattern("(comment|remark|note|event|marker|annotation|message)s?");
  return boost::regex_match(words_in(name), pattern);
}

bool is_total_name(std::string_view cell) {
  static const boost::regex pattern("(grand )?totals?|sum|summe|gesamt|average|mean");
  return boost::regex_match(words_in(cell), pattern);
}

}  // namespace trainhost
