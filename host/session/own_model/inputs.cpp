#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/suggestion.hpp"
#include "base/text.hpp"
#include "session/own_model/ports.hpp"

namespace trainhost {
namespace {

// A column is one of a table's, or a position of any other sample's first dimension.
class InputCutter {
 public:
  using Input = ImportedModel::Input;
  using Columns = std::vector<int64_t>;

  InputCutter(Fitting& fitting, const Traced& sample, const std::vector<Input>& inputs)
      : fitting_(fitting),
        config_(fitting.config),
        dataset_(fitting.dataset),
        tracer_(fitting.tracer),
        sample_(sample),
        inputs_(inputs),
        positions_(sdk::element_count(sample.shape) / sample.shape[0]),
        codes_(dataset_.encoding.empty() ? Encoding(sample.shape[0]) : dataset_.encoding) {
    for (const ColumnCode& code : codes_) starts_.push_back(starts_.back() + code.width());
  }

  std::vector<Traced> cut_all() {
    std::vector<Columns> shares = named_shares();
    share_the_rest(shares);
    std::vector<Traced> all;
    all.reserve(inputs_.size());
    for (size_t i = 0; i < inputs_.size(); ++i) all.push_back(cut(inputs_[i], shares[i]));
    return all;
  }

 private:
  bool has_names() const { return dataset_.channel_names.size() == codes_.size(); }
  bool is_divided() const { return inputs_.size() > 1 || config_.model_inputs; }

  std::string describe(const Columns& columns) const {
    constexpr size_t kShown = 8;
    std::vector<std::string> names;
    for (const int64_t column : std::span(columns).first(std::min(columns.size(), kShown)))
      names.push_back(has_names() ? quote(dataset_.channel_names[column]) : std::to_string(column));
    if (columns.size() > kShown) names.push_back(fmt::format("{} more", columns.size() - kShown));
    return fmt::format("column{} {}", columns.size() == 1 ? "" : "s", fmt::join(names, ", "));
  }

  int64_t column_of(const Setting& name) const {
    const std::vector<std::string>& names = dataset_.channel_names;
    const auto found = std::ranges::find(names, name.as_text());
    if (has_names() && found != names.end()) return found - names.begin();
    if (parse_real(name.text)) return name.as_integer(0, std::ssize(codes_) - 1);
    name.reject(has_names() ? fmt::format("{} is none of the data's channels; {}", quote(name.text),
                                          suggest(name.text, names))
                            : "the data's channels have no names; give their places, from 0");
  }

  std::vector<Columns> named_shares() const {
    std::vector<Columns> shares(inputs_.size());
    if (!config_.model_inputs) return shares;
    std::vector<std::string> names(inputs_.size());
    std::ranges::transform(inputs_, names.begin(), &Input::name);
    for (const Setting& given : config_.model_inputs->as_map(names)) {
      Columns& share = shares[std::ranges::find(names, given.key) - names.begin()];
      for (const Setting& name : given.as_items()) share.push_back(column_of(name));
    }
    return shares;
  }

  // How many of the `left` columns an input takes, by its shape.
  size_t usual_share(const Input& input, std::span<const int64_t> left) const {
    const int64_t count = sdk::element_count(input.shape);
    const bool is_series = sample_.shape.size() > 2 ||
                           (positions_ > 1 && std::ranges::count(input.shape, positions_) > 0);
    if (is_series && count % positions_ == 0) return count / positions_;
    // A category is one number only for an input of whole numbers.
    size_t columns = 0;
    int64_t taken = 0;
    for (; taken < count && columns < left.size(); ++columns) {
      const ColumnCode& code = codes_[left[columns]];
      taken += input.is_integer || code.is_number() ? 1 : code.width();
    }
    return taken == count ? columns : left.size() + 1;
  }

  // The inputs that model.inputs leaves out take the other columns, in order.
  void share_the_rest(std::vector<Columns>& shares) const {
    std::vector<bool> is_named(codes_.size());
    for (const Columns& share : shares) {
      for (const int64_t column : share) is_named[column] = true;
    }
    Columns rest;
    for (int64_t column = 0; column < std::ssize(codes_); ++column) {
      if (!is_named[column]) rest.push_back(column);
    }
    const auto open = std::ranges::count_if(shares, &Columns::empty);
    std::span<const int64_t> left = rest;
    bool fits = true;
    for (size_t i = 0; fits && i < shares.size(); ++i) {
      if (!shares[i].empty()) continue;
      const size_t count = open == 1 ? left.size() : usual_share(inputs_[i], left);
      fits = count > 0 && count <= left.size();
      if (!fits) break;
      shares[i].assign(left.begin(), left.begin() + static_cast<ptrdiff_t>(count));
      left = left.subspan(count);
    }
    if (fits && (open == 0 || left.empty())) return;
    std::vector<std::string> wanted;
    wanted.reserve(inputs_.size());
    for (const Input& input : inputs_)
      wanted.push_back(quote(input.name) + " of " + sdk::describe(input.shape));
    config_.reject("model.inputs",
                   fmt::format("the model takes {}, which do not divide samples of {} between "
                               "them; name each one's columns, as {{INPUT: [COLUMNS]}}",
                               fmt::join(wanted, " and "), sdk::describe(sample_.shape)));
  }

  // A category's own number, if all are whole numbers, or else its place among the sorted ones. One
  // that training has not seen, and a missing cell, get the number after the last.
  Traced category_number(int64_t column) {
    const std::vector<std::string>& categories = codes_[column].categories;
    const size_t first = categories[0].empty() ? 1 : 0;
    std::vector<double> numbers(categories.size());
    for (size_t i = first; i < numbers.size(); ++i)
      numbers[i] = parse_real(categories[i]).value_or(-1);
    if (!std::ranges::all_of(numbers,
                             [](double n) { return n >= 0 && n < 0x1p24 && n == std::floor(n); }))
      std::iota(numbers.begin(), numbers.end(), -static_cast<double>(first));
    const double other = std::ranges::max(numbers) + 1;
    if (first == 1) numbers[0] = other;
    for (double& number : numbers) number -= other;
    Columns places(numbers.size());
    std::iota(places.begin(), places.end(), starts_[column]);
    const Traced weighed =
        tracer_.call("multiply", {take_positions(tracer_, sample_, 0, places),
                                  tracer_.constant(numbers, {std::ssize(numbers)})});
    return tracer_.call("plus", {tracer_.call("sum", {weighed}, {{"dims", sdk::Shape{0}}}),
                                 tracer_.constant({other}, {})});
  }

  // `is_plain` gives one number for each column, and else a table's columns are encoded as usual.
  Traced gather(const Columns& columns, bool is_plain) {
    std::vector<Traced> parts;
    Columns places;
    const auto flush = [&] {
      if (!places.empty()) parts.push_back(take_positions(tracer_, sample_, 0, places));
      places.clear();
    };
    for (const int64_t column : columns) {
      const ColumnCode& code = codes_[column];
      if (is_plain && code.kind == ColumnKind::category) {
        flush();
        parts.push_back(category_number(column));
        fitting_.notes.push_back(
            fmt::format("the categories of {} become numbers", describe({column})));
        continue;
      }
      const int64_t width = is_plain && code.is_number() ? 1 : code.width();
      for (int64_t i = 0; i < width; ++i) places.push_back(starts_[column] + i);
    }
    flush();
    return tracer_.call("concat", parts, {{"dim", sdk::Shape{0}}});
  }

  // Undoes the normalisation.
  Traced whole_numbers(const Traced& x, const Columns& columns) {
    if (dataset_.normalize == "per_sample") {
      config_.reject("dataset.normalize",
                     "per_sample would lose the whole numbers that the model takes; write zscore");
    }
    const Scaling& scaling = dataset_.input_scaling;
    if (scaling.scale.empty() || x.shape[0] != std::ssize(columns)) return x;
    std::vector<double> scales;
    std::vector<double> offsets;
    for (const int64_t column : columns) {
      const size_t channel = column * scaling.scale.size() / codes_.size();
      scales.push_back(scaling.scale[channel]);
      offsets.push_back(scaling.offset[channel]);
    }
    sdk::Shape shape(x.shape.size(), 1);
    shape[0] = x.shape[0];
    const Traced scaled = tracer_.call("multiply", {x, tracer_.constant(scales, shape)});
    return tracer_.call("round",
                        {tracer_.call("plus", {scaled, tracer_.constant(offsets, shape)})});
  }

  Traced cut(const Input& input, const Columns& columns) {
    const int64_t count = sdk::element_count(input.shape);
    int64_t encoded = 0;
    int64_t unflagged = 0;
    for (const int64_t column : columns) {
      encoded += codes_[column].width();
      unflagged += codes_[column].kind == ColumnKind::date ? codes_[column].width() : 1;
    }
    Traced x = gather(columns, input.is_integer || (count != encoded && count == unflagged));
    const bool is_static =
        is_divided() && x.shape.size() == 2 && positions_ > 1 && count == x.shape[0];
    if (is_static)
      x = tracer_.call("slice", {x}, {{"dim", sdk::Shape{1}}, {"start", sdk::Shape{-1}}});
    if (input.is_integer) x = whole_numbers(x, columns);
    const ChannelPlace place = place_in(input, x.shape);
    if (!is_divided()) fitting_.input_place = place;
    if (is_divided() || place == ChannelPlace::last) {
      fitting_.notes.push_back(
          fmt::format("{} {} is {}{}{}", quote(input.name), sdk::describe(input.shape),
                      is_static ? "the frame's last row of " : "",
                      is_divided() ? describe(columns) : "a sample",
                      place == ChannelPlace::last ? ", with the channels last" : ""));
    }
    return to_their_layout(tracer_, x, place, input.shape);
  }

  // Arrays of the model's own shape reach it as they were given.
  bool is_given_as(const sdk::Shape& shape) const {
    return dataset_.arrays == ArrayKind::samples && !is_divided() && !config_.windowed() &&
           config_.feat_ext_transform.empty() && shape == sample_.shape;
  }

  ChannelPlace place_in(const Input& input, const sdk::Shape& ours) const {
    const ChannelPlace place = find_channels(ours, input.shape, config_.model_layout);
    if (place == ChannelPlace::unknown && is_given_as(input.shape))
      return config_.channels_last ? ChannelPlace::last : ChannelPlace::first;
    const std::string shapes = fmt::format(
        "the model's input {} is {}, and {} {}", quote(input.name), sdk::describe(input.shape),
        is_divided() ? "its columns give" : "the data's samples are", sdk::describe(ours));
    if (place == ChannelPlace::unknown) {
      config_.reject("model.layout",
                     shapes +
                         " with the channels first; the shapes do not say where the model "
                         "has them, so write channels_first or channels_last");
    }
    if (place == ChannelPlace::misfit)
      config_.reject("model.path", fmt::format("{}; {}", shapes, remedy(input.shape, ours)));
    return place;
  }

  std::string remedy(const sdk::Shape& theirs, const sdk::Shape& ours) const {
    const int64_t count = sdk::element_count(theirs);
    const std::string example = ", or save the model with an example of the data's shape";
    if (dataset_.input_kind == "image") {
      return fmt::format(
          "put RESIZE in {}, with the model's image_height, image_width and image_num_channel",
          feature_key("feat_ext_transform"));
    }
    if (!config_.feat_ext_transform.empty()) return "change the features" + example;
    const sdk::Shape sizes = squeezed(theirs);
    const bool has_channels =
        ours[0] == 1 ? sizes.size() == 1 : std::ranges::count(theirs, ours[0]) > 0;
    if (ours.size() <= 2 && has_channels && config_.windowed())
      return fmt::format("set {}: {}", feature_key("frame_size"), count / ours[0]);
    if (ours.size() <= 2 && has_channels) {
      return fmt::format(
          "cut frames with data_proc_transforms: [SimpleWindow] and frame_size: {}{}",
          count / ours[0], example);
    }
    return fmt::format("choose the columns with {}{}",
                       is_divided() ? "model.inputs" : feature_key("variables"), example);
  }

  Fitting& fitting_;
  const Config& config_;
  const Dataset& dataset_;
  Tracer& tracer_;
  const Traced& sample_;
  const std::vector<Input>& inputs_;
  int64_t positions_;  // of each column
  Encoding codes_;
  Columns starts_{0};  // of each column's numbers in the sample
};

}  // namespace

std::vector<Traced> cut_inputs(Fitting& fitting, const Traced& sample,
                               const std::vector<ImportedModel::Input>& inputs) {
  fitting.tracer.name_nodes(kInputNodes);
  return InputCutter(fitting, sample, inputs).cut_all();
}

}  // namespace trainhost
