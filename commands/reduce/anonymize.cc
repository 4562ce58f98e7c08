#include "commands/reduce/anonymize.h"

#include <algorithm>
#include <map>

#include "ir/io/io.h"
#include "ir/ops/traits.h"
#include "ir/ops/versions.h"
#include "support/text.h"
#include "validate/inputs/values.h"

namespace onnxvet::commands {
namespace {

using ir::DType;
using ir::Tensor;

constexpr size_t kLongestWord = 64;

bool reads_float_setting(const ir::Use& use) {
  if (use.node->is("Range")) return true;
  if (use.node->is("NonMaxSuppression")) return use.index > 1;
  return use.index > 0 && ir::is_any(*use.node, "Clip|Dropout|OneHot|Pad|Pow|Resize|Upsample");
}

// Quantized weights come in 8 bits or fewer, and the bias of a quantized layer in int32.
bool holds_counts(const ir::Value& constant) {
  const auto dequantizes = [](const ir::Use& use) { return ir::is_any(*use.node, "DequantizeLinear|QLinearConv"); };
  const DType type = constant.constant()->dtype();
  if (type == DType::Int32) return std::none_of(constant.uses().begin(), constant.uses().end(), dequantizes);
  return type == DType::Int64 || (type == DType::Bool && constant.constant()->count() == 1);
}

class Anonymizer {
 public:
  void clean(ir::Graph& graph) {
    graph.name = next("graph");
    graph.extra.clear();
    for (ir::Value* input : graph.required_inputs()) clean(*input, "input");
    for (ir::Value* initializer : graph.initializers()) {
      if (!is_setting(*initializer)) graph.set_initializer(initializer, generated(*initializer->initializer()));
      clean(*initializer, "constant");
    }
    for (ir::Node& node : graph) clean(node);
  }

 private:
  std::string next(const std::string& stem) { return stem + std::to_string(counts_[stem]++); }

  // Floats are positive, as a variance or a scale must be. Integers stay within their range, as indices must.
  Tensor generated(const Tensor& like) {
    const DType type = like.dtype();
    if (type == DType::String) return {like.dims(), words(like.strings().size())};
    if (!ir::is_numeric(type)) return {type, like.dims(), Bytes::from_string(std::string(like.bytes().size(), '\0'))};
    Range range = ir::is_float(type) ? Range{0.05, 1} : Range{0, 1};
    if (ir::is_integer(type) && ir::bits_of(type) >= 32 && like.count() > kLargestSetting) {
      const std::vector<double> elements = like.doubles();
      const auto [low, high] = std::minmax_element(elements.begin(), elements.end());
      range = {*low, *high};
    }
    return validate::random_tensor(type, like.dims(), range, 0, next("draw"));
  }

  std::vector<std::string> words(size_t count) {
    std::vector<std::string> list(count);
    for (std::string& word : list) word = next("word");
    return list;
  }

  void clean(ir::Value& value, const std::string& stem) {
    value.name = next(stem);
    value.initializer_extra.clear();
    if (!value.is_input() && !value.is_output()) value.declared.reset();
    if (!value.declared) return;
    ir::Declaration& declared = *value.declared;
    declared.extra.clear();
    declared.encoded_type = plain_type(declared);
    for (size_t i = 0; declared.shape && i < declared.shape->size(); ++i) {
      (*declared.shape)[i] = {.size = (*declared.shape)[i].size};
    }
  }

  // The encoded type of a sequence or an optional may hold the names of axes.
  static std::string plain_type(const ir::Declaration& declared) {
    const bool wraps = declared.kind == ir::Kind::Sequence || declared.kind == ir::Kind::Optional;
    if (!wraps || declared.dtype == DType::Undefined)
      return declared.kind == ir::Kind::Other ? declared.encoded_type : "";
    const ir::Model holder =
        ir::parse_model(text(R"(<ir_version: 8, opset_import: ["": 17]> g ({}({}[]) x) => (x) {{}})",
                             declared.kind == ir::Kind::Sequence ? "seq" : "optional", name_of(declared.dtype)));
    return holder.graph->inputs().front()->declared.value_or(ir::Declaration()).encoded_type;
  }

  void clean(ir::Node& node) {
    node.name = next("node");
    node.extra.clear();
    node.origins.clear();
    std::erase_if(node.attributes, [](const ir::Attribute& attribute) {
      return attribute.name != "type" && std::holds_alternative<ir::OpaqueAttribute>(attribute.value);
    });
    for (ir::Attribute& attribute : node.attributes) attribute = {attribute.name, cleaned(node, attribute)};
    for (ir::Value* output : node.outputs()) {
      if (output) clean(*output, "value");
    }
    for (const ir::Subgraph& body : node.subgraphs()) clean(*body.graph);
  }

  // Classical models, vocabularies and Constant nodes keep their weights in attributes.
  ir::AttributeValue cleaned(const ir::Node& node, const ir::Attribute& attribute) {
    const ir::AttributeValue& value = attribute.value;
    const bool holds_data =
        ir::is_any(node, "Constant|StringNormalizer|TfIdfVectorizer") || node.domain == "ai.onnx.ml";
    const bool is_foreign = !node.domain.empty() && node.domain != ir::kMicrosoftDomain;
    if (const auto* tensor = std::get_if<Tensor>(&value)) {
      const bool stays =
          node.is("ConstantOfShape") || (node.is("Constant") && node.output() && is_setting(*node.output()));
      return stays ? *tensor : generated(*tensor);
    }
    if (const auto* word = std::get_if<std::string>(&value)) {
      return node.is("Constant") || (word->size() > kLongestWord && !node.is("Einsum")) ? next("word") : *word;
    }
    if (!holds_data && !is_foreign) return value;
    if (const auto* list = std::get_if<std::vector<std::string>>(&value)) {
      return attribute.name == "nodes_modes" ? *list : words(list->size());
    }
    if (const auto* list = std::get_if<std::vector<float>>(&value)) {
      const std::vector<double> drawn = generated(Tensor::from_floats({std::ssize(*list)}, *list)).doubles();
      return std::vector<float>(drawn.begin(), drawn.end());
    }
    if (const auto* list = std::get_if<ir::Ints>(&value); list && std::ssize(*list) > kLargestSetting) {
      return generated(Tensor::list(*list)).ints();
    }
    if (node.is("Constant") && std::holds_alternative<float>(value)) return 0.5F;
    return value;
  }

  std::map<std::string, size_t> counts_;
};

}  // namespace

bool is_setting(const ir::Value& constant) {
  const Tensor* tensor = constant.constant();
  if (!tensor || tensor->count() > kLargestSetting) return false;
  return holds_counts(constant) || (ir::is_float(tensor->dtype()) && !constant.uses().empty() &&
                                    std::all_of(constant.uses().begin(), constant.uses().end(), reads_float_setting));
}

void anonymize(ir::Model& model) {
  std::vector<std::string> domains{""};
  ir::for_each_node(*model.graph, [&](const ir::Node& node) { domains.emplace_back(ir::written_domain(node)); });
  std::erase_if(model.opsets, [&](const ir::OpsetImport& import) {
    return std::find(domains.begin(), domains.end(), import.domain) == domains.end();
  });
  model.extra.clear();
  model.functions = {};
  model.had_external_data = false;
  Anonymizer().clean(*model.graph);
}

}  // namespace onnxvet::commands
