#include "ir/edit/edit.h"

#include <gmock/gmock.h>

#include "ir/io/io.h"
#include "onnxvet/error.h"

namespace onnxvet::ir {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Names = std::vector<std::string>;

Model sample() {
  return parse_model(R"(
    <ir_version: 8, opset_import: ["" : 17]>
    g (float[N,4] image, float[N,2] other, float[2] gain) => (float[N,2] y, float[N,2] z)
    <float[2] gain = {1, 2}, float[2] bias = {3, 4}>
    {
      [first] positive = Relu(image)
      left, right = Split<axis = 1>(positive)
      scaled = Mul(left, gain)
      y = Add(scaled, bias)
      z = Add(right, other)
    })");
}

Names names(const std::vector<Value*>& values) {
  Names result;
  for (const Value* value : values) result.push_back(value->name);
  return result;
}

auto says(const char* words) { return ThrowsMessage<Error>(HasSubstr(words)); }

TEST(Cut, OutputsDropWhatTheyDoNotNeed) {
  Model model = sample();
  cut_model(model, {}, Names{"positive"});
  EXPECT_THAT(names(model.graph->inputs()), ElementsAre("image"));
  EXPECT_THAT(names(model.graph->outputs()), ElementsAre("positive"));
  EXPECT_EQ(model.graph->size(), 1);
  EXPECT_TRUE(model.graph->initializers().empty());
  EXPECT_THAT(print_model(model), HasSubstr("float[N,4] positive"));
}

TEST(Cut, InputsComeFirstAndNeededOnesStay) {
  Model model = sample();
  cut_model(model, Names{"positive", "bias"}, {});
  EXPECT_THAT(names(model.graph->inputs()), ElementsAre("positive", "bias", "other", "gain"));
  EXPECT_THAT(names(model.graph->initializers()), ElementsAre("gain"));
  EXPECT_EQ(model.graph->size(), 4);
}

TEST(Cut, AProducerThatIsStillNeededGivesUpTheName) {
  Model model = sample();
  cut_model(model, Names{"left"}, {});
  EXPECT_THAT(names(decode_model(Bytes::from_string(encode_model(model))).graph->inputs()),
              ElementsAre("left", "image", "other", "gain"));
}

TEST(Cut, ExplainsNamesThatAreNoValues) {
  Model model = sample();
  EXPECT_THAT([&] { cut_model(model, {}, Names{"postive"}); }, says("did you mean 'positive'"));
  EXPECT_THAT([&] { cut_model(model, {}, Names{"first"}); }, says("its output is 'positive'"));
  EXPECT_THAT([&] { cut_model(model, {}, Names{"y", "y"}); }, says("named twice"));
}

TEST(FixInputShapes, SetsOnlyTheAxesThatAreGiven) {
  Model model = sample();
  fix_input_shapes(model, {{"image", {3, -1}}});
  EXPECT_THAT(print_model(model), HasSubstr("float[3,4] image, float[N,2] other"));
}

TEST(FixInputShapes, TheEmptyNameMeansTheOnlyInput) {
  Model model = sample();
  EXPECT_THAT([&] { fix_input_shapes(model, {{"", {3, 4}}}); }, says("inputs are: image, other"));
  cut_model(model, {}, Names{"y"});
  fix_input_shapes(model, {{"", {3, 4}}});
  EXPECT_THAT(print_model(model), HasSubstr("float[3,4] image"));
}

TEST(FixInputShapes, RefusesWhatDoesNotFit) {
  Model model = sample();
  EXPECT_THAT([&] { fix_input_shapes(model, {{"imag", {3, 4}}}); }, says("did you mean 'image'"));
  EXPECT_THAT([&] { fix_input_shapes(model, {{"image", {3}}}); }, says("has 2 axes"));
}

TEST(FreezeInitializers, MakesConstantsOfThem) {
  Model model = sample();
  const Value* gain = model.graph->inputs().back();
  EXPECT_EQ(gain->constant(), nullptr);
  EXPECT_EQ(freeze_initializers(model), 1);
  EXPECT_NE(gain->constant(), nullptr);
  EXPECT_THAT(names(model.graph->inputs()), ElementsAre("image", "other"));
}

}  // namespace
}  // namespace onnxvet::ir
