// trainhost._core: Session and TrainedModel, for the Python code beside it. _core.pyi has its
// types.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>
#include <trainhost/search.hpp>
#include <trainhost/stored_tensors.hpp>
#include <trainhost/trained_model.hpp>

#include <deque>

namespace trainhost {
namespace {

namespace nb = nanobind;
namespace fs = std::filesystem;

template <class Number>
using Numbers = nb::ndarray<const Number, nb::c_contig, nb::device::cpu>;
using Texts = std::vector<std::string>;
using Values = std::variant<Numbers<double>, Numbers<float>, Texts>;
using Cells = std::variant<Numbers<double>, Texts>;

// A file's name in a message need not be UTF-8.
nb::object decoded(const std::string& text) {
  return nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
}

// Data, and the Python objects that it borrows from.
class HeldData {
 public:
  explicit HeldData(const fs::path& path) : data_(path) {}
  // `y_shape` is for texts, which come as one list.
  HeldData(Values x, std::optional<Values> y, const std::vector<int64_t>& y_shape) {
    Arrays arrays{borrow(std::move(x))};
    if (y) arrays.y = borrow(std::move(*y));
    if (arrays.y && !y_shape.empty()) arrays.y->shape = y_shape;
    data_ = std::move(arrays);
  }
  explicit HeldData(std::vector<std::pair<std::string, Cells>> columns)
      : cells_(std::move(columns)) {
    Columns& borrowed = data_.emplace<Columns>();
    for (const auto& [name, cells] : cells_) {
      if (const auto* numbers = std::get_if<Numbers<double>>(&cells)) {
        borrowed.push_back({name, std::span(numbers->data(), numbers->size())});
      } else {
        borrowed.push_back({name, std::span(std::get<Texts>(cells))});
      }
    }
  }
  HeldData(const HeldData&) = delete;
  HeldData& operator=(const HeldData&) = delete;
  ~HeldData() = default;

  const Data& data() const { return data_; }

 private:
  Array borrow(Values values) {
    return std::visit(
        []<class Held>(const Held& held) -> Array {
          if constexpr (std::is_same_v<Held, Texts>) {
            return {{std::ssize(held)}, std::span(held)};
          } else {
            return {{held.shape_ptr(), held.shape_ptr() + held.ndim()},
                    std::span(held.data(), held.size())};
          }
        },
        values_.emplace_back(std::move(values)));
  }

  std::deque<Values> values_;
  std::vector<std::pair<std::string, Cells>> cells_;
  Data data_;
};

// One call's way back into Python. An exception there, such as Ctrl-C's, must not unwind the
// library: it is kept, asks training to stop, and is raised once the call has ended.
class Callbacks {
 public:
  explicit Callbacks(nb::object reporter) : reporter_(std::move(reporter)) {}

  void message(const std::string& text, bool is_warning) {
    attempt([&] { reporter_.attr("message")(decoded(text), is_warning); });
  }

  bool progress(const Progress& now) {
    return attempt([&] {
      reporter_.attr("progress")(now.share, now.epoch, now.epochs, now.loss, now.seconds_left);
    });
  }

  // Calls `body` without the GIL.
  template <class Body>
  auto run(const Body& body) {
    std::optional<decltype(body())> result;
    try {
      const nb::gil_scoped_release released;
      result.emplace(body());
    } catch (const Failure&) {
      if (!raised_) throw;
    }
    if (raised_) std::rethrow_exception(raised_);
    return std::move(result).value();
  }

 private:
  template <class Call>
  bool attempt(const Call& call) {
    const nb::gil_scoped_acquire acquired;
    try {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      call();
    } catch (const nb::python_error&) {
      if (!raised_) raised_ = std::current_exception();
    }
    return !raised_;
  }

  nb::object reporter_;
  std::exception_ptr raised_;
};

// `current` is the call that is under way.
Options reporting_to(const std::shared_ptr<Callbacks*>& current, Options options) {
  options.on_message = [current](const std::string& text, bool is_warning) {
    (*current)->message(text, is_warning);
  };
  return options;
}

Session open_session(const std::optional<fs::path>& file, const std::string& yaml,
                     const HeldData* data, const Options& options) {
  const ConfigSource config = file ? ConfigSource(*file) : Yaml{yaml};
  return data != nullptr ? Session(config, data->data(), options) : Session(config, options);
}

// Training will say again whatever there is to say of the data.
std::vector<int64_t> sample_shape(const std::optional<fs::path>& file, const std::string& yaml,
                                  const HeldData* data, Options options, const Texts& overrides) {
  options.on_message = [](const std::string& /*text*/, bool /*is_warning*/) {};
  const nb::gil_scoped_release released;
  return open_session(file, yaml, data, options).sample_shape(overrides);
}

fs::path train(const std::optional<fs::path>& file, const std::string& yaml, const HeldData* data,
               const Options& options, const fs::path& output, const Texts& overrides,
               IfTaken if_taken, bool profile, nb::object reporter) {
  Callbacks callbacks(std::move(reporter));
  const Options reporting = reporting_to(std::make_shared<Callbacks*>(&callbacks), options);
  const auto on_progress = [&](const Progress& now) { return callbacks.progress(now); };
  return callbacks.run([&] {
    Session session = open_session(file, yaml, data, reporting);
    return session.train({output, overrides, if_taken, profile, on_progress}).folder;
  });
}

fs::path search_for_model(const std::optional<fs::path>& file, const std::string& yaml,
                          const HeldData* data, const Options& options, const fs::path& output,
                          const Texts& overrides, IfTaken if_taken, double seconds,
                          std::optional<int64_t> candidates, nb::object reporter) {
  Callbacks callbacks(std::move(reporter));
  const Options reporting = reporting_to(std::make_shared<Callbacks*>(&callbacks), options);
  const auto on_progress = [&](const Progress& now) { return callbacks.progress(now); };
  return callbacks.run([&] {
    return search(file ? ConfigSource(*file) : Yaml{yaml},
                  data != nullptr ? std::optional(data->data()) : std::nullopt, reporting,
                  {{output, overrides, if_taken, false, on_progress}, "", seconds, candidates})
        .folder;
  });
}

// Python makes one call at a time on it.
class Model {
 public:
  Model(const fs::path& run, const Options& options, bool wants_float, const Texts& overrides,
        nb::object reporter)
      : model_(call(std::move(reporter), [&] {
          return TrainedModel(run, reporting_to(current_, options), wants_float, overrides);
        })) {}

  std::string_view task() const { return model_.task(); }
  std::pair<Texts, Texts> columns() const {
    return {model_.input_columns(), model_.answer_columns()};
  }

  nb::tuple predict(const HeldData& data, bool is_future, nb::object reporter) {
    Answers answers =
        call(std::move(reporter), [&] { return model_.predict(data.data(), is_future); });
    const size_t samples = answers.rows.size();
    // Having no owner, these arrays are copied.
    return nb::make_tuple(
        answers.columns, answers.columns_per_answer,
        nb::ndarray<nb::numpy, double>(answers.values.data(), {samples, answers.columns.size()})
            .cast(),
        nb::ndarray<nb::numpy, int64_t>(answers.rows.data(), {samples}).cast());
  }

  std::string evaluate(const HeldData& data, nb::object reporter) {
    return call(std::move(reporter), [&] { return model_.evaluate(data.data()); });
  }

  std::string evaluate_stream(const fs::path& recording, const fs::path& events,
                              nb::object reporter) {
    return call(std::move(reporter), [&] { return model_.evaluate_stream(recording, events); });
  }

  fs::path export_model(ExportFormat format, const fs::path& output, bool overwrites,
                        bool embeds_samples, const std::string& prefix, nb::object reporter) {
    return call(std::move(reporter), [&] {
      return model_.export_model(format, {output, overwrites, embeds_samples, prefix});
    });
  }

 private:
  template <class Body>
  std::invoke_result_t<Body> call(nb::object reporter, const Body& body) {
    Callbacks callbacks(std::move(reporter));
    *current_ = &callbacks;
    return callbacks.run(body);
  }

  std::shared_ptr<Callbacks*> current_ = std::make_shared<Callbacks*>();
  TrainedModel model_;
};

void write_model(const fs::path& path, const std::string& graph,
                 const std::map<std::string, Numbers<float>>& arrays) {
  std::map<std::string, StoredTensor> tensors;
  for (const auto& [name, array] : arrays) {
    tensors[name] = {{array.shape_ptr(), array.shape_ptr() + array.ndim()},
                     {array.data(), array.data() + array.size()}};
  }
  write_model_file(path, graph, tensors);
}

nb::tuple read_tensors(const fs::path& path) {
  StoredTensors stored = read_stored_tensors(path);
  const nb::dict arrays;
  for (auto& [name, tensor] : stored.tensors) {
    const std::vector<size_t> shape(tensor.shape.begin(), tensor.shape.end());
    arrays[decoded(name)] =
        nb::ndarray<nb::numpy, float>(tensor.values.data(), shape.size(), shape.data()).cast();
  }
  return nb::make_tuple(stored.metadata, arrays);
}

void raise_failure(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Failure& failure) {
    const nb::object kind = nb::module_::import_("trainhost._errors")
                                .attr("BY_EXIT_CODE")[nb::int_(static_cast<int>(failure.code()))];
    PyErr_SetObject(kind.ptr(), decoded(failure.what()).ptr());
  }
}

void define(nb::module_& module) {
  nb::register_exception_translator(raise_failure);
  nb::enum_<IfTaken>(module, "IfTaken")
      .value("refuse", IfTaken::refuse)
      .value("overwrite", IfTaken::overwrite)
      .value("resume", IfTaken::resume);
  nb::enum_<ExportFormat>(module, "ExportFormat")
      .value("onnx", ExportFormat::onnx)
      .value("c", ExportFormat::c)
      .value("tflite", ExportFormat::tflite)
      .value("arduino", ExportFormat::arduino)
      .value("zephyr", ExportFormat::zephyr)
      .value("npu", ExportFormat::npu);
  nb::class_<Options>(module, "Options").def(nb::init<std::string, Texts, bool>());
  nb::class_<HeldData>(module, "Data")
      .def(nb::init<fs::path>())
      .def(nb::init<Values, std::optional<Values>, std::vector<int64_t>>(), nb::arg(),
           nb::arg().none(), nb::arg())
      .def(nb::init<std::vector<std::pair<std::string, Cells>>>());
  module.def("train", train, nb::arg().none(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg(), nb::arg(), nb::arg());
  module.def("search", search_for_model, nb::arg().none(), nb::arg(), nb::arg().none(), nb::arg(),
             nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
  module.def("sample_shape", sample_shape, nb::arg().none(), nb::arg(), nb::arg().none(), nb::arg(),
             nb::arg());
  module.def("write_model", write_model);
  module.def("read_tensors", read_tensors);
  nb::class_<Model>(module, "Model")
      .def(nb::init<fs::path, Options, bool, Texts, nb::object>())
      .def_prop_ro("task", &Model::task)
      .def_prop_ro("columns", &Model::columns)
      .def("predict", &Model::predict)
      .def("evaluate", &Model::evaluate)
      .def("evaluate_stream", &Model::evaluate_stream)
      .def("export", &Model::export_model);
}

}  // namespace
}  // namespace trainhost

NB_MODULE(_core, module) {             // NOLINT(performance-unnecessary-value-param): the macro's
  nanobind::set_leak_warnings(false);  // an estimator may outlive the module, as a global does
  trainhost::define(module);
}
