#include "ir/ops/window.h"

#include <gtest/gtest.h>

#include "ir/infer/inference.h"
#include "ir/io/io.h"
#include "support/text.h"

namespace onnxvet::ir {
namespace {

// `w` has a fixed kernel, `open` a dynamic one.
Window window_of(std::string_view node, std::optional<size_t> axes = std::nullopt) {
  const Model model = parse_model(text(R"(<ir_version: 8, opset_import: ["" : 19, "com.microsoft" : 1]>
    g (float[1,2,9,9] x, float[4,2,3,5] w, float[4,2,K,5] open) => (y) {{ y = {} }})",
                                       node));
  Inference(model).infer_model();
  return read_window(*model.graph->first(), axes);
}

TEST(Window, HasOnnxsDefaultsAndTheKernelOfTheWeight) {
  const Window plain{.axes = 2, .kernel = {3, 5}, .strides = {1, 1}, .dilations = {1, 1}, .pads = {0, 0, 0, 0}};
  for (const char* node : {"Conv(x, w)", "ConvTranspose(x, w)", "com.microsoft.FusedConv(x, w)",
                           "MaxPool<kernel_shape=[3,5]>(x)", "Conv<kernel_shape=[3,5]>(x, open)"}) {
    EXPECT_EQ(window_of(node), plain) << node;
  }
  EXPECT_TRUE(plain.is_well_formed());
  EXPECT_FALSE(plain.is_strided() || plain.is_dilated() || plain.states_pads());
}

TEST(Window, ReadsEachAttribute) {
  const Window window =
      window_of("MaxPool<kernel_shape=[3,2], strides=[1,2], dilations=[3,1], pads=[0,1,2,3], ceil_mode=1>(x)");
  EXPECT_EQ(window.strides, (Ints{1, 2}));
  EXPECT_EQ((Ints{window.pad_before(0), window.pad_before(1), window.pad_after(0), window.pad_after(1)}),
            (Ints{0, 1, 2, 3}));
  EXPECT_EQ(window.extent(0), 7);
  EXPECT_EQ(window.extent(1), 2);
  EXPECT_TRUE(window.ceil_mode && window.is_strided() && window.is_dilated() && window.states_pads());
}

TEST(Window, KnowsTheWordsOfAutoPad) {
  const auto with = [](std::string_view word) { return window_of(text(R"(Conv<auto_pad="{}">(x, w))", word)); };
  EXPECT_EQ(with("").auto_pad, AutoPad::NotSet);
  for (const auto& [word, mode] : {std::pair{"NOTSET", AutoPad::NotSet},
                                   {"VALID", AutoPad::Valid},
                                   {"SAME_UPPER", AutoPad::SameUpper},
                                   {"SAME_LOWER", AutoPad::SameLower}}) {
    const Window window = with(word);
    EXPECT_EQ(window.auto_pad, mode);
    EXPECT_EQ(window.is_same(), std::string_view(word).starts_with("SAME"));
    EXPECT_NE(window.has_fixed_pads(), window.is_same());
    EXPECT_EQ(auto_pad_attribute(mode).value, AttributeValue(word));
  }
  const Window unknown = with("SAME");
  EXPECT_EQ(unknown.auto_pad, AutoPad::Unknown);
  EXPECT_FALSE(unknown.is_same() || unknown.has_fixed_pads() || unknown.is_well_formed());
}

TEST(Window, KeepsPadsBesideAnAutoPad) {
  EXPECT_TRUE(window_of(R"(Conv<auto_pad="VALID", pads=[1,1,1,1]>(x, w))").states_pads());
}

TEST(Window, TakesAnEmptyListForTheDefault) {
  EXPECT_EQ(window_of("Conv<strides: ints = [], pads: ints = []>(x, w)"), window_of("Conv(x, w)"));
}

TEST(Window, HasItsDefaultsWhereOnlyTheKernelIsUnknown) {
  const Window window = window_of("Conv(x, open)", 2);
  EXPECT_EQ(window.kernel, Ints());
  EXPECT_EQ(window.strides, (Ints{1, 1}));
  EXPECT_FALSE(window.is_complete());
}

TEST(Window, IsIncompleteWithAListOfAnotherLength) {
  for (const char* list : {"strides=[1]", "dilations=[1,1,1]", "pads=[0,0]", "kernel_shape=[3]"}) {
    const Window window = window_of(text("Conv<{}>(x, w)", list), 2);
    EXPECT_FALSE(window.is_complete() || window.is_well_formed()) << list;
  }
}

TEST(Window, IsMalformedWithANumberOutOfRange) {
  for (const char* list : {"strides=[0,1]", "dilations=[1,0]", "pads=[0,0,0,-1]", "kernel_shape=[0,5]",
                           "dilations=[1,4611686018427387904]"}) {
    const Window window = window_of(text("Conv<{}>(x, w)", list));
    EXPECT_TRUE(window.is_complete()) << list;
    EXPECT_FALSE(window.is_well_formed()) << list;
  }
}

}  // namespace
}  // namespace onnxvet::ir
