#include "plugin/child_process.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/readable_pipe.hpp>
#include <boost/process/v2/process.hpp>
#include <boost/process/v2/stdio.hpp>

namespace trainhost {

std::optional<std::string> child_output(const std::filesystem::path& program,
                                        const std::vector<std::string>& arguments,
                                        std::chrono::milliseconds limit) {
  namespace asio = boost::asio;
  namespace process = boost::process::v2;
  asio::io_context context;
  asio::readable_pipe pipe(context);
  // Its destructor kills and reaps a child that is still running.
  const process::process child(context, program.string(), arguments,
                               process::process_stdio{nullptr, pipe, nullptr});
  std::string output;
  bool ended = false;
  asio::async_read(
      pipe, asio::dynamic_buffer(output),
      [&](const boost::system::error_code& /*end*/, size_t /*size*/) { ended = true; });
  context.run_for(limit);
  return ended ? std::optional(output) : std::nullopt;
}

}  // namespace trainhost
