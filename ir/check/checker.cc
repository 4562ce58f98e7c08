#include "ir/check/checker.h"

#include <onnx/checker.h>

#include "ir/io/io.h"
#include "ir/ops/versions.h"
#include "support/error.h"

namespace onnxvet::ir {
namespace {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;
using Imports = google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>;

onnx::ModelProto weightless_proto(const Model& model) {
  // The checker takes a location that starts with '#' to be in memory, and looks for no file.
  const std::string encoded = encode_model(model, [](const Tensor& tensor) -> std::optional<ExternalData> {
    if (tensor.bytes().size() < 1024) return std::nullopt;
    return ExternalData{"#weights", 0, tensor.bytes().size()};
  });
  onnx::ModelProto proto;
  if (!proto.ParseFromString(encoded))
    fail("ONNX's checker cannot read the model: it is too large or nested too deeply");
  return proto;
}

// The checker appends a dump of the context, which a Flaw's node replaces.
std::string message_of(const std::exception& error) {
  std::string message = error.what();
  message.resize(std::min(message.find("\n\n==>"), message.size()));
  std::replace(message.begin(), message.end(), '\n', ' ');
  return message;
}

std::string label_of(const onnx::NodeProto& node) {
  if (!node.name().empty()) return node.name();
  return node.op_type() + ":" + (node.output().empty() ? "" : node.output(0));
}

class NodeChecker {
 public:
  NodeChecker(int64_t ir_version, const Imports& imports, std::vector<Flaw>& flaws) : flaws_(flaws) {
    std::unordered_map<std::string, int> versions;
    for (const onnx::OperatorSetIdProto& import : imports)
      versions[import.domain()] = static_cast<int>(import.version());
    context_.set_ir_version(static_cast<int>(ir_version));
    context_.set_opset_imports(std::move(versions));
  }

  void check(const Nodes& nodes, const std::string& path) {
    for (const onnx::NodeProto& node : nodes) {
      onnx::NodeProto shallow = node;
      for (onnx::AttributeProto& attribute : *shallow.mutable_attribute()) {
        if (!attribute.has_g()) continue;
        check(attribute.g().node(), text("{}{}/{}/", path, label_of(node), attribute.name()));
        attribute.mutable_g()->Clear();
        attribute.mutable_g()->set_name("checked");
      }
      try {
        onnx::checker::check_node(shallow, context_, {});
      } catch (const std::exception& error) {
        flaws_.push_back({path + label_of(node), node.op_type(), message_of(error)});
      }
    }
  }

 private:
  onnx::checker::CheckerContext context_;
  std::vector<Flaw>& flaws_;
};

}  // namespace

std::vector<Flaw> check_against_specification(const Model& model) {
  if (!is_of_known_release(model)) return {};
  const onnx::ModelProto proto = weightless_proto(model);
  std::vector<Flaw> flaws;
  try {
    onnx::checker::check_model(proto);
    return flaws;
  } catch (const std::exception& error) {
    // The checker stops at its first complaint, so ask it about each node.
    NodeChecker(proto.ir_version(), proto.opset_import(), flaws).check(proto.graph().node(), "");
    for (const onnx::FunctionProto& function : proto.functions()) {
      NodeChecker(proto.ir_version(), function.opset_import(), flaws).check(function.node(), function.name() + "/");
    }
    if (flaws.empty()) flaws.push_back({.message = message_of(error)});
  }
  return flaws;
}

}  // namespace onnxvet::ir
