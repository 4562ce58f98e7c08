#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace onnxvet::ir {

struct OpsetImport {
  std::string domain;
  int64_t version;
};

// A model-local function. Its inputs and outputs are those of its body.
struct Function {
  std::string name;
  std::string domain;
  std::string overload;
  std::vector<std::string> required_attributes;
  Attributes default_attributes;
  std::vector<OpsetImport> opsets;
  std::unique_ptr<Graph> body = std::make_unique<Graph>();
  std::string extra;  // encoded fields that we do not model
};

struct Model {
  int64_t ir_version = 0;
  std::vector<OpsetImport> opsets;
  std::unique_ptr<Graph> graph = std::make_unique<Graph>();
  std::vector<Function> functions;
  std::string extra;               // encoded fields that we do not model: producer, metadata, doc string
  bool had_external_data = false;  // the file kept weights beside it
  // The model file and then its data files, so that saving can spare them.
  std::vector<std::string> source_files;

  // 0 if the domain is not imported.
  int64_t opset(std::string_view domain = {}) const;
  void set_opset(std::string_view domain, int64_t version);
  const Function* function_called_by(const Node& node) const;
};

// Below IR version 4 every initializer is listed as an input, and yet is a constant. This raises the version
// to 4 and takes them off the inputs. Call it before relying on Value::constant.
void settle_old_initializers(Model& model);

}  // namespace onnxvet::ir
