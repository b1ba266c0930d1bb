// Calls to MLflow's REST API.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>

#include "http.hpp"
#include "run/json.hpp"

namespace trainhost {

class MlflowError : public std::runtime_error {
 public:
  MlflowError(const std::string& message, std::string error_code)
      : std::runtime_error(message), code(std::move(error_code)) {}

  std::string code;  // MLflow's, such as RESOURCE_DOES_NOT_EXIST; empty without its answer
};

class MlflowServer {
 public:
  // A call is given up soon after `is_abandoned` returns true. Credentials come from MLflow's
  // environment variables.
  MlflowServer(std::string uri, std::function<bool()> is_abandoned);

  // The address, without any password.
  const std::string& name() const { return name_; }

  // `endpoint` is such as "runs/create". Both throw MlflowError.
  Json get(const std::string& endpoint, const std::string& key, const std::string& value);
  Json post(const std::string& endpoint, const Json& body);

 private:
  Json call(const std::string& path, const std::string& body);

  std::string uri_;
  std::string name_;
  std::function<bool()> is_abandoned_;
  HttpClient curl_;
};

}  // namespace trainhost
