// What a command that trains or reviews a config is asked to do.
#pragma once

#include <trainhost/session.hpp>

namespace trainhost {

struct Request {
  std::string file;  // the config
  std::vector<std::string> overrides;
  Options options;
  std::string output;
  IfTaken if_taken = IfTaken::refuse;
};

}  // namespace trainhost
