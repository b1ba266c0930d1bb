#include "commands/bench/measure.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/failure.hpp"
#include "base/installation.hpp"
#include "session/stage.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> workloads(const BenchOptions& bench) {
  std::vector<fs::path> files(bench.configs.begin(), bench.configs.end());
  if (files.empty()) {
    files.assign(fs::directory_iterator(installed_data("bench")), {});
    std::ranges::sort(files);
  }
  for (const fs::path& file : files) {
    if (std::ranges::count(files, file.stem(), &fs::path::stem) > 1)
      reject("{}: another config has this name, which names its cases; rename one", file.string());
  }
  return files;
}

template <class Call>
Json time_calls(const BenchOptions& bench, const Call& call) {
  for (int64_t count = 0; count < bench.warmup; ++count) call();
  std::vector<double> times(bench.iterations);
  for (double& time : times) {
    const Clock::time_point start = Clock::now();
    call();
    time = 1000 * seconds_since(start);
  }
  std::ranges::sort(times);
  return {{"mean_ms", std::reduce(times.begin(), times.end()) / static_cast<double>(times.size())},
          {"median_ms", times[times.size() / 2]},
          {"min_ms", times.front()},
          {"max_ms", times.back()}};
}

// Every batch is whole, so an epoch leaves out its last samples.
void time_case(const Setup& setup, const BenchOptions& bench, int64_t batch, Json& train,
               Json& infer) {
  const int64_t samples = std::ssize(setup.dataset.training);
  sdk::CompileOptions options = with_samples(setup.requested_options(), batch);
  options.precision =
      setup.device.resolve_precision(setup.model.program, setup.precision_request(), options);
  setup
      .preflight([&](int64_t size) {
        return setup.device.preflight(setup.model.program, with_samples(options, size));
      })
      .admit(batch);
  Timeline timeline(false);
  Stage stage(setup, {options, plan_batches(samples / batch * batch, batch, 1, false)},
              setup.first_weights(), timeline);
  Executable& executable = stage.executable;
  for (Json* entry : {&train, &infer})
    entry->update(
        {{"compile_backend", executable.backend()}, {"precision", options.precision.precision}});
  Updater& updater = stage.trainer.updater();
  train.update(time_calls(bench, [&] {
    Clock::time_point now = Clock::now();
    updater.update(now);
    updater.finish();
    stage.state.epoch_updates %= updater.updates_in_epoch();
  }));

  BatchBuffer buffer(setup.dataset, batch);
  std::vector<float> outputs(batch * executable.output_size());
  infer.update(time_calls(bench, [&] {
    executable.infer(buffer.gather(std::span(setup.dataset.training).first(batch)), outputs.data());
  }));
}

std::set<int64_t> batch_sizes(const Setup& setup, const BenchOptions& bench) {
  const int64_t own =
      std::min<int64_t>(setup.config.batch_size.value_or(1), std::ssize(setup.dataset.training));
  if (bench.mode == "smoke") return {own};
  std::set<int64_t> sizes{needs_two_samples(setup.model.program) ? 2 : 1, 6, 50, own, 4 * own};
  sizes.erase(sizes.upper_bound(std::ssize(setup.dataset.training)), sizes.end());
  return sizes;
}

Config load_workload(const fs::path& file, const Request& request) {
  Config config = load_config(file, request.overrides);
  if (!config.batch_size && !config.is_open("training.batch_size"))
    config.reject("training.batch_size", "bench needs a number");
  if (config.is_lbfgs())
    config.reject("training.optimizer", "lbfgs has no step of a fixed cost to time; use adam");
  return config;
}

Json case_of(const fs::path& file, const char* kind, int64_t batch) {
  const std::string name = file.stem();
  return {{"id", fmt::format("{}/{}/{}", name, kind, batch)},
          {"name", name},
          {"kind", kind},
          {"batch", batch}};
}

void add_cases(const fs::path& file, const Setup& setup, const BenchOptions& bench, Json& cases) {
  for (const int64_t batch : batch_sizes(setup, bench)) {
    Json train = case_of(file, "train", batch);
    Json infer = case_of(file, "infer", batch);
    try {
      time_case(setup, bench, batch, train, infer);
    } catch (const Failure& failure) {
      if (!train.contains("mean_ms")) train["error"] = failure.what();
      infer["error"] = failure.what();
    }
    cases.insert(cases.end(), {train, infer});
  }
}

}  // namespace

Json run_benchmarks(const Request& request, const BenchOptions& bench) {
  Json report{{"format", "trainhost bench report"}, {"version", kBenchVersion},
              {"trainhost", host_version()},        {"mode", bench.mode},
              {"iterations", bench.iterations},     {"warmup", bench.warmup}};
  std::map<fs::path, Config> configs;
  const std::vector<fs::path> files = workloads(bench);
  for (const fs::path& file : files) configs.emplace(file, load_workload(file, request));
  Json cases = Json::array();
  Options options = request.options;
  BackendChooser chooser;
  chooser.goes_by_priority = true;
  for (const fs::path& file : files) {
    try {
      DataCache cache;
      const Setup setup(configs.at(file), options, cache, chooser);
      options.backend = setup.device.plugin().path.string();  // a report is of one device
      report["device"] = setup.device.plugin().name;
      report["hardware"] = sdk::field_text(setup.device.info().description);
      add_cases(file, setup, bench, cases);
    } catch (const Failure& failure) {
      if (cases.empty()) throw;  // no time is lost yet
      cases.push_back(case_of(file, "train", configs.at(file).batch_size.value_or(1)));
      cases.back()["error"] = failure.what();
    }
  }
  report["cases"] = cases;
  return report;
}

}  // namespace trainhost
