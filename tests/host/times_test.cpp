#include "formats/times.hpp"

#include <ctime>
#include <random>

#include "support/fixtures.hpp"

namespace trainhost::testing {
namespace {

std::string normal_form(const std::string& text) {
  const std::optional<Moment> moment = parse_time(text);
  return moment ? format_time(moment->seconds, moment->form) : "(no time)";
}

TEST(Times, EverySpellingAgreesWithTheCLibrary) {
  std::mt19937 random(4);
  for (int trial = 0; trial < 2000; ++trial) {
    const auto seconds = static_cast<std::time_t>(random() % 3'000'000'000U);
    std::tm parts{};
    gmtime_r(&seconds, &parts);
    for (const char* form :
         {"%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d %H:%M:%S", "%d.%m.%Y %H:%M:%S",
          "%m/%d/%Y %I:%M:%S %p", "%a, %d %b %Y %H:%M:%S GMT", "%B %d, %Y %H:%M:%S",
          "%d-%b-%y %H:%M:%S"}) {
      std::array<char, 64> text{};
      std::strftime(text.data(), text.size(), form, &parts);
      ASSERT_EQ(parse_time(text.data()).value_or(Moment{-1}).seconds, seconds) << text.data();
    }
  }
}

TEST(Times, PartsZonesAndWhatIsNoTime) {
  EXPECT_EQ(normal_form("1991 Aug"), "1991-08-01");
  for (const auto& [text, expected] : std::vector<std::pair<std::string, std::string>>{
           {"2024-03", "2024-03-01"},
           {"2024Q3", "2024-07-01"},
           {"Mar 2024", "2024-03-01"},
           {"31/01/2024", "2024-01-31"},
           {"2024-03-31T02:30:00.25+02:00", "2024-03-31 00:30:00.250Z"},
           {"10:15:00,5", "10:15:00.500"},
           {"12:05 am", "00:05:00"},
           {"2023-02-29", "(no time)"},
           {"10-19", "(no time)"},
           {"1 2 2003", "(no time)"},
           {"3:2", "(no time)"}}) {
    EXPECT_EQ(normal_form(text), expected) << text;
  }
}

TEST(Times, StepsFollowTheCalendar) {
  const auto later = [](const Cadence& cadence, const char* start, int64_t rows) {
    return format_time(cadence.after(parse_time(start).value_or(Moment()).seconds, rows),
                       TimeForm::date);
  };
  const Cadence monthly{31 * kSecondsInDay, TimeForm::date};
  EXPECT_EQ(later(monthly, "2023-11-30", 3), "2024-02-29");
  EXPECT_EQ(later(monthly, "2023-11-01", 3), "2024-02-01");
  EXPECT_EQ(monthly.usual_season(), 12);
  const Cadence weekdays{kSecondsInDay, TimeForm::date, true};
  EXPECT_EQ(later(weekdays, "2024-03-01", 1), "2024-03-04");
  EXPECT_EQ(later(weekdays, "2024-03-04", 11), "2024-03-19");
  EXPECT_EQ((Cadence{900, TimeForm::date_time}.usual_season()), 96);
}

}  // namespace
}  // namespace trainhost::testing
