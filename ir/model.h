#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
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

// A model's functions, in the file's order. Every node is looked up in it, so it has an index: do not rename one.
class Functions {
 public:
  void push_back(Function function);
  const Function* called_by(const Node& node) const;

  auto begin() { return all_.begin(); }
  auto end() { return all_.end(); }
  auto begin() const { return all_.begin(); }
  auto end() const { return all_.end(); }
  size_t size() const { return all_.size(); }
  bool empty() const { return all_.empty(); }

 private:
  using Key = std::tuple<std::string, std::string, std::string>;  // name, domain and overload

  std::vector<Function> all_;
  std::map<Key, size_t, std::less<>> places_;
};

struct Model {
  int64_t ir_version = 0;
  std::vector<OpsetImport> opsets;
  std::unique_ptr<Graph> graph = std::make_unique<Graph>();
  Functions functions;
  std::string extra;               // encoded fields that we do not model: producer, metadata, doc string
  bool had_external_data = false;  // the file kept weights beside it
  // The model file and then its data files, so that saving can spare them.
  std::vector<std::string> source_files;

  // 0 if the domain is not imported.
  int64_t opset(std::string_view domain = {}) const;
  void set_opset(std::string_view domain, int64_t version);
  const Function* function_called_by(const Node& node) const { return functions.called_by(node); }
};

// Below IR version 4 every initializer is listed as an input, and yet is a constant. This raises the version
// to 4 and takes them off the inputs. Call it before relying on Value::constant.
void settle_old_initializers(Model& model);

}  // namespace onnxvet::ir
