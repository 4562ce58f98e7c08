#include "ir/edit/metadata.h"

#include "ir/io/wire.h"

namespace onnxvet::ir {
namespace {

constexpr uint32_t kMetadata = 14, kKey = 1, kValue = 2;

bool is_entry_for(const wire::Field& field, std::string_view key) {
  if (field.number != kMetadata || field.type != wire::Type::Delimited) return false;
  wire::Reader entry(field.bytes());
  for (wire::Field part; entry.next(part);) {
    if (part.number == kKey && part.payload == key) return true;
  }
  return false;
}

}  // namespace

void set_metadata(Model& model, std::string_view key, std::string_view value) {
  wire::Writer all;
  wire::Reader fields(model.extra);
  for (wire::Field field; fields.next(field);) {
    if (!is_entry_for(field, key)) all.fields(field.encoded);
  }
  wire::Writer entry;
  entry.string(kKey, key);
  entry.string(kValue, value);
  all.message(kMetadata, entry);
  model.extra = all.flatten();
}

}  // namespace onnxvet::ir
