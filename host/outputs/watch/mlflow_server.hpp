// Calls to MLflow's REST API.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>

#include "base/http.hpp"
#include "base/json.hpp"

namespace trainhost {

class MlflowError : public std::runtime_error {
 public:
  MlflowError(const std::string& message, std::string error_code)
      : std::runtime_error(message), code(std::move(error_code)) {}

  std::string code;  // MLflow's, such as RESOURCE_DOES_NOT_EXIST; empty without its answer
};

// Empty if it is unset, which MLflow's client takes alike.
std::string mlflow_variable(const char* name);

class MlflowServer {
 public:
  // A call is made again after a transient error, and is given up soon after `is_abandoned`
  // returns true. Only if `is_trusted` does it get the credentials of MLflow's variables.
  MlflowServer(std::string uri, bool is_trusted, std::function<bool()> is_abandoned);

  // The address, without any password.
  const std::string& name() const { return name_; }

  // `endpoint` is such as "runs/create". Both throw MlflowError.
  Json get(const std::string& endpoint, const std::string& key, const std::string& value);
  Json post(const std::string& endpoint, const Json& body);

 private:
  void use_credentials();
  // False if the call is abandoned meanwhile.
  bool pause(double seconds) const;
  Json call(const std::string& path, const std::string& body);

  std::string uri_;
  std::string name_;
  std::function<bool()> is_abandoned_;
  HttpClient curl_;
};

}  // namespace trainhost
