// The C laid out for a build system, with the files of packages/ around it.
#pragma once

#include <map>
#include <string>

#include "outputs/export/target.hpp"

namespace trainhost {

// `kind` is cmake, arduino or zephyr. Returns the texts by their paths within the package.
std::map<std::string, std::string> c_package(const std::string& kind, const Firmware& firmware,
                                             const std::string& self_test,
                                             const std::string& prefix);

}  // namespace trainhost
