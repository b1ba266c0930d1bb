#include <trainhost/dropout.h>
#include <trainhost/sdk/error.hpp>
#include <trainhost/sdk/program_codec.hpp>

#include <cmath>

#include "support/fixtures.hpp"

namespace trainhost::testing {
namespace {

TEST(Records, AShorterStructReadsAsDefaultsAndIsNotOverrun) {
  ThGroup theirs{offsetof(ThGroup, weight_decay), 1, 0.5, 7, 7};
  const ThGroup ours = sdk::read_record(&theirs);
  EXPECT_EQ(ours.learning_rate, 0.5);
  EXPECT_EQ(ours.weight_decay, 0);
  sdk::write_record(ThGroup{0, 0, 0.25, 9, 9}, &theirs);
  EXPECT_EQ(theirs.struct_size, offsetof(ThGroup, weight_decay));
  EXPECT_EQ(theirs.learning_rate, 0.25);
  EXPECT_EQ(theirs.weight_decay, 7);
}

TEST(Records, AnArrayOfLongerStructsIsReadByItsStride) {
  struct Newer {
    ThGroup known;
    double added;
  };
  const std::array groups{Newer{{sizeof(Newer), 0, 1, 0, 0}, 9},
                          Newer{{sizeof(Newer), 0, 2, 0, 0}, 9}};
  EXPECT_EQ(sdk::element_at<ThGroup>(sdk::array_of(groups), 1).learning_rate, 2);
}

TEST(Records, TextIsCutBetweenCharacters) {
  ThExecutableInfo info{};
  sdk::set_field(info.backend, std::string(TH_NAME_SIZE - 2, 'a') + "\u00e9");
  EXPECT_EQ(sdk::field_text(info.backend), std::string(TH_NAME_SIZE - 2, 'a'));
}

TEST(Program, SurvivesTheABI) {
  sdk::Program sent = model_of(zoo_layers("CLS_4k_NPU"), {3, 50}, 4).program;
  sent.nodes[0].attributes["text"] = "words";
  const sdk::Program received = sdk::decode_program(sdk::EncodedProgram(sent).get());
  ASSERT_EQ(received.nodes.size(), sent.nodes.size());
  for (size_t i = 0; i < sent.nodes.size(); ++i) {
    EXPECT_EQ(received.nodes[i].op, sent.nodes[i].op);
    EXPECT_EQ(received.nodes[i].attributes, sent.nodes[i].attributes);
    EXPECT_EQ(received.nodes[i].variables, sent.nodes[i].variables);
    EXPECT_EQ(received.output_of(received.nodes[i]).shape, sent.output_of(sent.nodes[i]).shape);
  }
  EXPECT_EQ(received.parameter_count(), sent.parameter_count());
  EXPECT_EQ(received.optimizer.attributes, sent.optimizer.attributes);
  EXPECT_EQ(received.seed, 42);

  sent.nodes[1].inputs = {999};
  EXPECT_THROW(sdk::decode_program(sdk::EncodedProgram(sent).get()), sdk::Error);
}

TEST(Dropout, KeepsItsShareAndEachCounterGivesAnIndependentMask) {
  constexpr int kCount = 40000;
  const auto keeps = [](std::array<uint32_t, 5> counters) {
    const uint32_t key = th_dropout_key(counters[0], counters[1], counters[2]);
    return th_dropout_keeps(th_dropout_sample_key(key, counters[3]), counters[4],
                            th_dropout_threshold(0.3));
  };
  for (size_t changed = 0; changed < 5; ++changed) {
    double kept = 0;
    double both = 0;
    for (uint32_t i = 0; i < kCount; ++i) {
      std::array<uint32_t, 5> counters{42, 0, 3, i / 200, i % 200};
      const int first = keeps(counters);
      ++counters[changed];
      kept += first;
      both += first * keeps(counters);
    }
    EXPECT_NEAR(kept / kCount, 0.7, 0.01);
    EXPECT_NEAR(both / kCount, 0.49, 0.012) << "counter " << changed;
  }
}

}  // namespace
}  // namespace trainhost::testing
