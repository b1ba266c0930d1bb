#include "bench/measure.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "failure.hpp"
#include "installation.hpp"
#include "train/trainer.hpp"
#include "train/transfer.hpp"

namespace trainhost {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> workloads(const Arguments& arguments) {
  std::vector<fs::path> files(arguments.runs.begin(), arguments.runs.end());
  if (files.empty()) {
    files.assign(fs::directory_iterator(bench_folder()), {});
    std::ranges::sort(files);
  }
  for (const fs::path& file : files) {
    if (std::ranges::count(files, file.stem(), &fs::path::stem) > 1)
      reject("{}: another config has this name, which names its cases; rename one", file.string());
  }
  return files;
}

template <class Call>
Json time_calls(const BenchArguments& bench, const Call& call) {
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
void time_case(const Job& job, const BenchArguments& bench, int64_t batch, Json& train,
               Json& infer) {
  const int64_t samples = std::ssize(job.dataset.training);
  sdk::CompileOptions options = with_samples(job.requested_options(), batch);
  options.precision =
      job.device.resolve_precision(job.model.program, job.precision_request(), options);
  Preflight(job.config, job.model.program, job.workers(), [&](int64_t size) {
    return job.device.preflight(job.model.program, with_samples(options, size));
  }).admit(batch);
  Executable executable = job.device.compile(job.model.program, options);
  for (Json* entry : {&train, &infer})
    entry->update(
        {{"compile_backend", executable.backend()}, {"precision", options.precision.precision}});
  start_from(job, starting_weights(job.config, job.model, job.dataset), executable);

  TrainingState state;
  Timeline timeline(false);
  Updater updater(job, executable, plan_batches(samples / batch * batch, batch, 1, false), state,
                  timeline);
  train.update(time_calls(bench, [&] {
    Clock::time_point now = Clock::now();
    updater.update(now);
    updater.finish();
    state.epoch_updates %= updater.updates_in_epoch();
  }));

  BatchBuffer buffer(job.dataset, batch);
  std::vector<float> outputs(batch * executable.output_size());
  infer.update(time_calls(bench, [&] {
    executable.infer(buffer.gather(std::span(job.dataset.training).first(batch)), outputs.data());
  }));
}

std::set<int64_t> batch_sizes(const Job& job, const BenchArguments& bench) {
  if (!job.config.batch_size) job.config.reject("training.batch_size", "bench needs a number");
  const int64_t own = std::min(*job.config.batch_size, std::ssize(job.dataset.training));
  if (bench.mode == "smoke") return {own};
  std::set<int64_t> sizes{needs_two_samples(job.model.program) ? 2 : 1, 6, 50, own, 4 * own};
  sizes.erase(sizes.upper_bound(std::ssize(job.dataset.training)), sizes.end());
  return sizes;
}

}  // namespace

Json run_benchmarks(const Arguments& arguments) {
  const BenchArguments& bench = arguments.bench;
  Json report{{"format", "trainhost bench report"}, {"version", kBenchVersion},
              {"trainhost", host_version()},        {"mode", bench.mode},
              {"iterations", bench.iterations},     {"warmup", bench.warmup}};
  Json cases = Json::array();
  for (const fs::path& file : workloads(arguments)) {
    const Config config = load_config(file, arguments.overrides);
    if (config.is_lbfgs())
      config.reject("training.optimizer", "lbfgs has no step of a fixed cost to time; use adam");
    const Job job(config, arguments.backend, arguments.plugin_folders);
    report["device"] = job.device.plugin().name;
    report["hardware"] = sdk::field_text(job.device.info().description);
    for (const int64_t batch : batch_sizes(job, bench)) {
      const auto entry = [&](const char* kind) {
        return Json{{"id", fmt::format("{}/{}/{}", file.stem().string(), kind, batch)},
                    {"name", file.stem().string()},
                    {"kind", kind},
                    {"batch", batch}};
      };
      Json train = entry("train");
      Json infer = entry("infer");
      try {
        time_case(job, bench, batch, train, infer);
      } catch (const Failure& failure) {
        if (!train.contains("mean_ms")) train["error"] = failure.what();
        infer["error"] = failure.what();
      }
      cases.insert(cases.end(), {train, infer});
    }
  }
  report["cases"] = cases;
  return report;
}

}  // namespace trainhost
