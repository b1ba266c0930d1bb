#include "formats/times.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <span>

#include "base/text.hpp"

namespace trainhost {
namespace {

namespace chrono = std::chrono;

// About 30,000 years, which the calendar's types hold.
constexpr double kFarthestTime = 9e11;

std::optional<double> midnight_of(int year, int month, int day) {
  if (month < 1 || month > 12 || day < 1 || day > 31) return std::nullopt;
  const chrono::year_month_day date = chrono::year(year) / month / day;
  if (!date.ok()) return std::nullopt;
  return kSecondsInDay * static_cast<double>(chrono::sys_days(date).time_since_epoch().count());
}

chrono::year_month_day date_of(double seconds) {
  return chrono::sys_days(chrono::days(std::llround(std::floor(seconds / kSecondsInDay))));
}

double midnight_of(chrono::year_month_day date) {
  return kSecondsInDay * static_cast<double>(chrono::sys_days(date).time_since_epoch().count());
}

class TimeScanner {
 public:
  explicit TimeScanner(std::string_view text) : rest_(text) {}

  std::optional<Moment> scan() {
    skip_weekday();
    Moment moment{0, TimeForm::clock};
    if (const size_t colon = rest_.find_first_not_of("0123456789");
        colon == std::string_view::npos || rest_[colon] != ':') {
      if (!scan_date(moment)) return std::nullopt;
      if (rest_.empty()) return moment;
      if (!skip(" T,_:-")) return std::nullopt;
      moment.form = TimeForm::date_time;
    }
    if (!scan_clock(moment)) return std::nullopt;
    scan_zone(moment);
    return rest_.empty() ? std::optional(moment) : std::nullopt;
  }

 private:
  // A number, or a month by its name, which has no digits.
  struct Field {
    int value = -1;
    size_t digits = 0;
  };

  bool take(char c) {
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  bool skip(std::string_view marks) {
    const size_t count = std::min(rest_.find_first_not_of(marks), rest_.size());
    rest_.remove_prefix(count);
    return count > 0;
  }

  Field number(size_t most_digits) {
    Field field{0, 0};
    while (field.digits < most_digits && !rest_.empty() && rest_[0] >= '0' && rest_[0] <= '9') {
      field = {(10 * field.value) + (rest_[0] - '0'), field.digits + 1};
      rest_.remove_prefix(1);
    }
    return field.digits > 0 ? field : Field();
  }

  std::string next_word() const {
    const auto is_letter = [](char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; };
    return lowercase({rest_.begin(), std::ranges::find_if_not(rest_, is_letter)});
  }

  // The place from 1 of the name that the next word abbreviates, which it takes; or else -1.
  int named(std::span<const std::string_view> names) {
    const std::string word = next_word();
    for (size_t i = 0; word.size() >= 3 && i < names.size(); ++i) {
      if (!names[i].starts_with(word)) continue;
      rest_.remove_prefix(word.size());
      return static_cast<int>(i) + 1;
    }
    return -1;
  }

  void skip_weekday() {
    static constexpr std::array<std::string_view, 7> kDays{
        "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"};
    if (rest_[0] > '9' && named(kDays) > 0) skip(", ");
  }

  Field field() {
    static constexpr std::array<std::string_view, 12> kMonths{
        "january", "february", "march",     "april",   "may",      "june",
        "july",    "august",   "september", "october", "november", "december"};
    const Field found = number(4);
    return found.digits > 0 ? found : Field{named(kMonths), 0};
  }

  static int full_year(Field year) {
    return year.digits == 4 ? year.value : year.value + (year.value < 69 ? 2000 : 1900);
  }

  bool scan_date(Moment& moment) {
    const auto set = [&](int year, int month, int day) {
      const std::optional<double> seconds = midnight_of(year, month, day);
      moment.seconds = seconds.value_or(0);
      moment.form = TimeForm::date;
      return seconds.has_value();
    };
    const Field a = field();
    if (a.value < 0 || rest_.empty()) return false;
    const char mark = rest_[0];
    const bool is_marked = skip("-/., ");
    if (a.digits == 4 && take('Q')) return set(a.value, (3 * number(1).value) - 2, 1);
    const Field b = field();
    if (!is_marked || b.value < 0) return false;
    if (rest_.empty()) {
      if (a.digits == 0)
        return (b.digits == 4 || (b.digits == 2 && mark == '-')) && set(full_year(b), a.value, 1);
      return a.digits == 4 && (b.digits == 0 || (b.digits == 2 && (mark == '-' || mark == '/'))) &&
             set(a.value, b.value, 1);
    }
    const bool has_name = a.digits == 0 || b.digits == 0;
    if (has_name ? !skip("-/., ") : (mark == ',' || mark == ' ' || !take(mark))) return false;
    const Field c = number(4);
    if (a.digits == 4) return set(a.value, b.value, c.value);
    if (c.digits != 2 && c.digits != 4) return false;
    if (a.digits == 0) return set(full_year(c), a.value, b.value);
    if (b.digits == 0 || mark == '.') return set(full_year(c), b.value, a.value);
    moment.order = a.value > 12   ? DateOrder::day_first
                   : b.value > 12 ? DateOrder::month_first
                                  : DateOrder::either;
    return a.value > 12 ? set(full_year(c), b.value, a.value) : set(full_year(c), a.value, b.value);
  }

  double fraction() {
    const Field digits = number(9);
    skip("0123456789");
    return digits.digits == 0 ? 0 : digits.value / std::pow(10.0, digits.digits);
  }

  bool scan_clock(Moment& moment) {
    int hours = number(3).value;
    if (hours < 0 || !take(':')) return false;
    const Field minutes = number(2);
    if (minutes.digits != 2 || minutes.value > 59) return false;
    double seconds = 0;
    if (take(':')) {
      seconds = number(2).value;
      if (seconds < 0 || seconds > 60) return false;
      if (take('.') || take(',') || take(':')) seconds += fraction();
    } else if (take('.') || take(',')) {  // minutes and seconds
      moment.seconds += (60 * hours) + minutes.value + fraction();
      return true;
    }
    skip(" ");
    if (const std::string word = rest_.empty() ? "" : next_word(); word == "am" || word == "pm") {
      hours = (hours % 12) + (word == "pm" ? 12 : 0);
      rest_.remove_prefix(2);
    }
    moment.seconds += (3600 * hours) + (60 * minutes.value) + seconds;
    return true;
  }

  void scan_zone(Moment& moment) {
    skip(" ");
    if (rest_.empty() || moment.form == TimeForm::clock) return;
    const std::string name = next_word();
    if (name.size() <= 4) rest_.remove_prefix(name.size());
    skip(" ");
    const int sign = take('+') ? 1 : take('-') ? -1 : 0;
    const int hours = std::max(number(2).value, 0);
    take(':');
    const int minutes = std::max(number(2).value, 0);
    // A date that may yet be swapped must stay on its day.
    if (moment.order != DateOrder::no_matter) return;
    moment.seconds -= sign * ((3600 * hours) + (60 * minutes));
    if (sign != 0 || name == "z" || name == "utc" || name == "gmt") moment.form = TimeForm::utc;
  }

  std::string_view rest_;
};

// 0 unless the step is about a whole number of months.
int months_in(const Cadence& cadence) {
  const double months = cadence.step / (30.44 * kSecondsInDay);
  if (!has_date(cadence.form) || months < 0.9 || months > 1200) return 0;
  const bool is_near = std::abs(months - std::round(months)) < 0.06;
  return is_near ? static_cast<int>(std::lround(months)) : 0;
}

}  // namespace

std::optional<Moment> parse_time(std::string_view text) {
  return text.size() < 4 || text.size() > 64 ? std::nullopt : TimeScanner(text).scan();
}

std::optional<double> compact_date(double number) {
  if (number < 1800'00'00 || number >= 2200'00'00 || number != std::floor(number))
    return std::nullopt;
  const auto digits = static_cast<int>(number);
  return midnight_of(digits / 10'000, digits / 100 % 100, digits % 100);
}

double with_day_and_month_swapped(double seconds) {
  if (std::isnan(seconds)) return seconds;
  const chrono::year_month_day date = date_of(seconds);
  const std::optional<double> other =
      midnight_of(static_cast<int>(date.year()), static_cast<int>(unsigned{date.day()}),
                  static_cast<int>(unsigned{date.month()}));
  return other ? *other + seconds - midnight_of(date) : seconds;
}

int weekday_of(double seconds) {
  return static_cast<int>(chrono::weekday(date_of(seconds)).iso_encoding()) - 1;
}

std::string format_time(double time, TimeForm form) {
  if (std::isnan(time)) return "";
  if (form == TimeForm::number || std::abs(time) > kFarthestTime) {
    return time == std::floor(time) && std::abs(time) < 1e19 ? fmt::format("{:.0f}", time)
                                                             : fmt::format("{:.15g}", time);
  }
  time = std::round(time * 1e6) / 1e6;
  std::string text;
  if (has_date(form)) {
    const chrono::year_month_day date = date_of(time);
    text = fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()), unsigned{date.month()},
                       unsigned{date.day()});
    time -= midnight_of(date);
    if (form == TimeForm::date && time == 0) return text;
    text += ' ';
  }
  const int64_t micros = std::llround(time * 1e6);
  const int64_t seconds = micros / 1'000'000;
  text += fmt::format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
  if (micros % 1'000'000 != 0) {
    text += fmt::format(".{:06}", micros % 1'000'000);
    if (text.ends_with("000")) text.resize(text.size() - 3);
  }
  return form == TimeForm::utc ? text + "Z" : text;
}

double Cadence::after(double time, int64_t rows) const {
  if (const int months = months_in(*this); months > 0 && std::abs(time) < kFarthestTime) {
    const chrono::year_month_day date = date_of(time);
    const chrono::year_month_day later = date + chrono::months(months * rows);
    const bool is_last = date == chrono::year_month_day(date.year() / date.month() / chrono::last);
    return time - midnight_of(date) +
           midnight_of(later.ok() && !is_last
                           ? later
                           : chrono::year_month_day(later.year() / later.month() / chrono::last));
  }
  if (!skips_weekends) return time + (static_cast<double>(rows) * step);
  const int64_t weekends = (std::min(weekday_of(time), 4) + rows) / 5;
  return time + (static_cast<double>(rows + (2 * weekends)) * step);
}

int64_t Cadence::usual_season() const {
  if (!has_date(form) || step < 60) return 1;
  if (const int months = months_in(*this); months > 0) return 12 % months == 0 ? 12 / months : 1;
  if (step == 7 * kSecondsInDay) return 52;
  if (step == kSecondsInDay) return skips_weekends ? 5 : 7;
  return std::fmod(kSecondsInDay, step) == 0 ? std::llround(kSecondsInDay / step) : 1;
}

std::string Cadence::describe() const {
  const auto amount = [](double count, const char* unit) {
    return fmt::format("{:g} {}{}", count, unit, count == 1 ? "" : "s");
  };
  if (form == TimeForm::number) return fmt::format("{:.6g}", step);
  if (const int months = months_in(*this); months > 0) return amount(months, "month");
  if (step >= kSecondsInDay)
    return amount(step / kSecondsInDay, skips_weekends ? "weekday" : "day");
  if (step >= 3600) return amount(step / 3600, "hour");
  return step >= 60 ? amount(step / 60, "minute") : format_duration(step);
}

}  // namespace trainhost
