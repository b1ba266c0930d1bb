#include "base/url.hpp"

#include <gtest/gtest.h>

#include <random>

namespace trainhost::testing {
namespace {

TEST(Url, WhatIsShownHasNoUserPasswordOrQuery) {
  EXPECT_EQ(public_url("https://me:p@ss@host:8/a@b.csv?sig=1#x"), "https://host:8/a@b.csv");
  EXPECT_EQ(without_secrets("--set a=http://me:pw@h/my file.csv?t=1 failed"),
            "--set a=http://h/my file.csv failed");
  EXPECT_EQ(without_secrets(R"(["http://h/a?t=1", "HTTP://u:p@h/b"])"),
            R"(["http://h/a", "HTTP://h/b"])");
}

TEST(Url, AStoredAddressFindsItsDownloadAndTellsNoSecret) {
  EXPECT_EQ(storable_url("http://h/a.csv"), "http://h/a.csv");
  EXPECT_NE(download_key("http://h/get?id=1"), download_key("http://h/get?id=2"));
  std::mt19937 random(0);
  const auto some = [&](std::string_view letters) {
    std::string text(random() % 6, ' ');
    for (char& c : text) c = letters[random() % letters.size()];
    return text;
  };
  for (int i = 0; i < 500; ++i) {
    const std::string url = "https://" + some("a:@%") + "SECRET@host/" + some("a/@.:") + "?" +
                            some("a=&/?@") + "SECRET" + some("a#/");
    const std::string stored = storable_url(url);
    EXPECT_EQ(stored.find("SECRET"), std::string::npos) << url;
    EXPECT_EQ(without_secrets("at " + url + " it").find("SECRET"), std::string::npos) << url;
    EXPECT_TRUE(lacks_secret(stored)) << url;
    EXPECT_EQ(download_key(stored), download_key(url));
    EXPECT_EQ(storable_url(stored), stored);
  }
}

}  // namespace
}  // namespace trainhost::testing
