#include "commands/common/result_writer.h"

#include "ir/copy.h"
#include "ir/expand/expand.h"
#include "ir/io/encode.h"
#include "ir/io/limits.h"
#include "ir/io/staged_model.h"
#include "report/summary.h"
#include "support/error.h"
#include "support/interrupt.h"
#include "validate/executors.h"
#include "validate/prepare/half_rounding.h"

namespace onnxvet::commands {
namespace {

using runtime::Failure;

std::optional<Failure> failure_of(const std::function<void()>& call) {
  try {
    call();
    return std::nullopt;
  } catch (const runtime::BackendError& error) {
    return error.failure;
  }
}

// What only the GPU has a kernel for, if that is why the CPU failed. A kernel is looked for only once the file is read.
std::vector<std::string> gpu_only_parts(const Failure& failure, const ir::Model& result) {
  if (failure.kind != Failure::Kind::Unsupported) return {};
  std::vector<std::string> parts = ir::gpu_only_operators(result);
  if (validate::computes_in(result, ir::DType::BFloat16)) parts.emplace_back("bfloat16 arithmetic");
  return parts;
}

std::string advice_for(const Failure& failure) {
  if (failure.kind == Failure::Kind::OutOfMemory) return "; with --external-data, its weights take no memory";
  if (failure.kind != Failure::Kind::Unsupported && failure.newest_ir_version == 0) return "";
  return "; if it is meant for a newer release, name that with --ort-library";
}

}  // namespace

ResultWriter::ResultWriter(const ir::Model& original, const RunOptions& options)
    : original_(ir::copy_model(original)),
      runtime_(runtime::start_backend(runtime::BackendKind::OrtCpu, validate::backend_options(options))) {}

bool ResultWriter::write(const ir::Model& result, const std::string& path, const ir::SaveOptions& options,
                         Report& report, const std::function<void()>& write_beside) const {
  ir::StagedModel staged(result, path, options);
  const Saved saved = [&](std::optional<int64_t> ir_version) { return staged.saved(ir_version); };
  if (!approve(result, saved, report)) return false;
  report.after = report::summarize(result, path);
  std::optional<InterruptsDeferred> together;
  if (write_beside) together.emplace();
  report.after->bytes = staged.publish();
  if (write_beside) write_beside();
  return true;
}

bool ResultWriter::encode(const ir::Model& result, std::string& output, Report& report) const {
  ModelSummary summary = report::summarize(result);
  if (summary.bytes > ir::kMaxProtobufSize) {
    fail("the result has {}, which is too much for one ModelProto; write it to a file", size_text(summary.bytes));
  }
  std::string encoded = ir::encode_model(result);
  const Saved saved = [&](std::optional<int64_t> ir_version) {
    if (!ir_version) return Bytes(nullptr, encoded.data(), encoded.size());
    return Bytes::from_string(ir::with_ir_version(ir::write_model(result, {}), *ir_version).flatten());
  };
  if (!approve(result, saved, report)) return false;
  report.after = std::move(summary);
  output = std::move(encoded);
  return true;
}

bool ResultWriter::approve(const ir::Model& result, const Saved& saved, Report& report) const {
  const std::optional<Failure> failure = runtime_ ? load(result, saved, report) : std::nullopt;
  if (!failure) return true;
  if (speaks_against(*failure, result, report.verdict)) {
    report.verdict.status = Verdict::Status::Failed;
    report.verdict.reason = text("as it would be written, the model does not load on ONNX Runtime: {}{}",
                                 validate::describe(*failure), advice_for(*failure));
    return false;
  }
  if (const std::vector<std::string> parts = gpu_only_parts(*failure, result); !parts.empty()) {
    report.notes.push_back(
        text("the result needs the CUDA provider, since the CPU provider has no kernel for {}", join(parts, ", ")));
  } else if (report.verdict.status == Verdict::Status::Verified) {
    report.notes.push_back("the graph was verified, but ONNX Runtime's CPU provider could not load what was written: " +
                           validate::describe(*failure));
  }
  return true;
}

// An IR version that is too new for this runtime is lowered only if the original needs that too.
std::optional<Failure> ResultWriter::load(const ir::Model& result, const Saved& saved, Report& report) const {
  std::optional<Failure> failure = failure_of([&] { runtime_->load(saved(std::nullopt)); });
  const int64_t newest = failure ? failure->newest_ir_version : 0;
  if (newest == 0 || result.ir_version > original_.ir_version) return failure;
  failure = failure_of([&] { runtime_->load(saved(newest)); });
  if (!failure) {
    report.notes.push_back(
        text("the input and the result have IR version {}, which this ONNX Runtime does not read; "
             "both were tried as version {}",
             result.ir_version, newest));
  }
  return failure;
}

bool ResultWriter::speaks_against(const Failure& failure, const ir::Model& result, const Verdict& verdict) const {
  const bool verified = verdict.status == Verdict::Status::Verified;
  if (failure.kind == Failure::Kind::Unavailable || !gpu_only_parts(failure, result).empty()) return false;
  // A model that was too large to run says nothing by being too large to load.
  if (failure.kind == Failure::Kind::OutOfMemory || failure.kind == Failure::Kind::TimedOut) return verified;
  // A kernel is looked for only once the file is read, and one that the CPU lacks may be the GPU's.
  if (failure.kind == Failure::Kind::Unsupported && verified && verdict.on_gpu && !opens(result)) return false;
  return verified || opens(result) || opens(original_);
}

bool ResultWriter::opens(const ir::Model& model) const {
  return !failure_of([&] { runtime_->open(model, {}); });
}

}  // namespace onnxvet::commands
