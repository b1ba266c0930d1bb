// Dates and times of day, as seconds since 1970 or since midnight.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace trainhost {

inline constexpr double kSecondsInDay = 86'400;

// How a column's times are written. Of two forms with a date, the later one says more.
enum class TimeForm : uint8_t { number, clock, date, date_time, utc };

// What a date's spelling shows. 01/02/2024 is `either`, and is read month first.
enum class DateOrder : uint8_t { no_matter, either, day_first, month_first };

struct Moment {
  double seconds = 0;
  TimeForm form = TimeForm::date;
  DateOrder order = DateOrder::no_matter;
};

inline bool has_date(TimeForm form) {
  return form >= TimeForm::date;
}

// The whole text. One with a zone's offset becomes UTC.
std::optional<Moment> parse_time(std::string_view text);
// The time of a number such as 20240131.
std::optional<double> compact_date(double number);
// The other reading of a date that is `either`. Any other date stays.
double with_day_and_month_swapped(double seconds);

// Writes ISO 8601 with a space. Empty for NaN.
std::string format_time(double time, TimeForm form);

// How a series' rows follow each other.
struct Cadence {
  double step = 0;  // the usual one; 0 where the rows have no time
  TimeForm form = TimeForm::number;
  bool skips_weekends = false;

  // The time so many rows later. Steps of about a month, a quarter or a year follow the calendar.
  double after(double time, int64_t rows) const;
  // The rows in a day, a week or a year, whichever the step suggests; else 1.
  int64_t usual_season() const;
  // "1 h", "3 months"
  std::string describe() const;
};

// Monday is 0.
int weekday_of(double seconds);

}  // namespace trainhost
