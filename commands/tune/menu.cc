#include "commands/tune/menu.h"

#include <algorithm>
#include <set>

#include "ir/ops/randomness.h"
#include "ir/ops/traits.h"
#include "passes/engine/driver.h"
#include "support/text.h"
#include "target/registry.h"

namespace onnxvet::commands::tuning {
namespace {

constexpr const char* kConvolutions = "Conv|ConvTranspose|com.microsoft.FusedConv|com.microsoft.NhwcConv";
constexpr const char* kAttentions =
    "Attention|com.microsoft.Attention|com.microsoft.GroupQueryAttention|com.microsoft.MultiHeadAttention";

bool has_node(const Form& form, const std::function<bool(const ir::Node&)>& is_such) {
  bool found = false;
  ir::for_each_node(*form.model->graph, [&](const ir::Node& node) { found = found || is_such(node); });
  return found;
}

bool has(const Form& form, const char* operators) {
  return has_node(form, [&](const ir::Node& node) { return ir::is_any(node, operators); });
}

bool has_convolution(const Form& form, int64_t weight_rank) {
  return has_node(form, [&](const ir::Node& node) {
    const ir::Tensor* weight = ir::is_any(node, kConvolutions) && node.input(1) ? node.input(1)->constant() : nullptr;
    return weight && weight->rank() == weight_rank;
  });
}

// The provider of 1.32 can time kernels of its own against cuBLAS for those with few rows.
bool is_half_product(const ir::Node& node) { return node.is("MatMul") && ir::size_of(node.output()->dtype()) == 2; }

Choice provider_choice(const std::map<std::string, std::string>& options, std::string group = {}) {
  std::vector<std::string> words;
  words.reserve(options.size());
  for (const auto& [key, value] : options) words.push_back(value == "1" ? key : text("{}={}", key, value));
  std::ranges::reverse(words);
  return {.name = join(words, " + "), .group = std::move(group), .settings = {.provider_options = options}};
}

Choice level_choice(const std::string& level) {
  return {.name = level, .group = "level", .settings = {.graph_optimization_level = level}};
}

Choice heuristic_search() { return provider_choice({{"cudnn_conv_algo_search", "HEURISTIC"}}); }

std::optional<std::string> why_no_cuda_graph(const Situation& situation, const Form& form) {
  if (situation.options.varying_shapes) return "it needs fixed shapes";
  if (!situation.growing_cache.empty())
    return text("it needs fixed shapes, and '{}' is a cache that grows with each call", situation.growing_cache);
  if (has_node(form, [](const ir::Node& node) { return !node.subgraphs().empty(); }))
    return "the model has control flow";
  if (has_node(form, [](const ir::Node& node) { return ir::is_random(node); }))
    return "it would replay the same random numbers";
  return std::nullopt;
}

Choice precision_choice(const OptimizeOptions& options) {
  Choice choice{options.bf16 ? "bfloat16" : "float16",
                kPrecision,
                {{options.bf16 ? "bf16" : "fp16", "true"}, {"error-budget", text("{}", *options.error_budget)}}};
  if (options.half_io) choice.flags.push_back({"half-io", "true"});
  for (const std::string& value : options.keep_float32) choice.flags.push_back({"keep-float32", value});
  for (const std::string& port : options.keep_io_type) choice.flags.push_back({"keep-io-type", port});
  return choice;
}

// The settings on which the gain of a rule depends.
std::string group_that_sways(const std::string& rule) {
  if (rule.starts_with("channels-last/")) return kLayout;
  return rule.starts_with("attention/") ? kAttentionKernel : "";
}

// The user's choice of rules stands, so only those that the options leave open are switched.
void add_rule_choices(const OptimizeOptions& options, const Form& form, std::vector<Choice>& likely,
                      std::vector<Choice>& unlikely) {
  const target::Spec target = target::spec_for(options.target, options.deployment);
  const auto names_of = [&](const std::vector<std::string>& globs) {
    std::set<std::string> names;
    if (globs.empty()) return names;
    for (const passes::Rule& rule : passes::select_rules(passes::builtin_rules(), {.only = globs}, target))
      names.insert(rule.name);
    return names;
  };
  const std::set<std::string> disabled = names_of(options.disable);
  const std::set<std::string> enabled = names_of(options.enable);
  for (const passes::Rule& rule : passes::builtin_rules()) {
    const bool is_for_speed = !rule.domain.empty() || rule.name.starts_with("merge/");
    if (!is_for_speed || !target.has_domain(rule.domain) || disabled.contains(rule.name)) continue;
    const bool was_used = std::ranges::count(form.report.rewrites, rule.name, &RewriteRecord::rule) > 0;
    if (was_used && rule.on_by_default && !enabled.contains(rule.name))
      (rule.domain.empty() ? unlikely : likely).push_back({"without " + rule.name, {}, {{"disable", rule.name}}});
    if (was_used || rule.on_by_default || !options.only.empty()) continue;
    likely.insert(
        likely.begin(),
        {.name = "with " + rule.name, .flags = {{"enable", rule.name}}, .depends_on = group_that_sways(rule.name)});
  }
  for (const Rejection& rejection : form.report.rejections) {
    const std::string name = "with " + rejection.rule;
    if (rejection.by == Rejection::By::Cost && std::ranges::count(unlikely, name, &Choice::name) == 0)
      unlikely.push_back({.name = name, .slow_rule = rejection.rule});
  }
}

// Lets the choice of rules `name`, if there is one, bring `setting` along.
void combine(std::vector<Choice>& choices, const std::string& name, const Choice& setting) {
  const auto found = std::ranges::find(choices, name, &Choice::name);
  if (found == choices.end()) return;
  found->name = text("{} {}", setting.name, name);
  found->group = setting.group;
  found->settings = setting.settings;
}

// Sums of 1 (flash), 2 (memory-efficient), 8 (cuDNN) and 16 (unfused). The default depends on the GPU.
void add_attention_kernels(const Situation& situation, std::vector<Choice>& likely) {
  const Choice without_cudnn = provider_choice({{"sdpa_kernel", "19"}}, kAttentionKernel);
  likely.push_back(without_cudnn);
  if (situation.growing_cache.empty() && !situation.options.varying_shapes)
    return likely.push_back(provider_choice({{"sdpa_kernel", "27"}}, kAttentionKernel));
  // cuDNN builds a kernel for each length. The rule avoids that by the unfused kernel, and the setting leaves the fused
  // ones. So neither change wins without the other.
  combine(likely, "without attention/steady-kernel", without_cudnn);
}

void add_gpu_settings(const Situation& situation, const Form& form, std::vector<Choice>& likely,
                      std::vector<Choice>& unlikely) {
  if (has(form, kAttentions)) add_attention_kernels(situation, likely);
  if (has_convolution(form, 3)) likely.push_back(provider_choice({{"cudnn_conv1d_pad_to_nc1d", "1"}}));
  if (has(form, kConvolutions) && !situation.options.varying_shapes) {
    const Choice fused_bias = provider_choice({{"fuse_conv_bias", "1"}}, kLayout);
    // The rule takes the place of prefer_nhwc, and cuDNN fuses a bias only with channels last.
    combine(likely, "with channels-last/network", fused_bias);
    if (has(form, "com.microsoft.NhwcConv")) likely.push_back(fused_bias);
    likely.push_back(heuristic_search());
  }
  if (has_node(form, is_half_product)) {
    likely.push_back(
        {.name = "enable_gemm_auto_tune", .settings = {.session_config = {{"ep.cuda.enable_gemm_auto_tune", "1"}}}});
  }
  unlikely.push_back(level_choice("ORT_ENABLE_BASIC"));
}

void add_cpu_settings(const Form& form, std::vector<Choice>& likely) {
  // Above this level, convolutions get a layout of blocks.
  if (has(form, kConvolutions)) likely.push_back(level_choice("ORT_ENABLE_EXTENDED"));
  likely.push_back(level_choice("ORT_ENABLE_BASIC"));
}

}  // namespace

std::vector<std::vector<Choice>> starting_points(const Situation& situation) {
  const Choice rewrites{kRewrites};
  const Choice unoptimized = level_choice("ORT_DISABLE_ALL");
  if (!situation.on_gpu) return {{}, {rewrites}, {unoptimized}};
  const Choice exact = provider_choice({{"use_tf32", "0"}});
  return {{}, {exact}, {rewrites}, {exact, rewrites}, {unoptimized}, {exact, unoptimized}};
}

std::vector<Choice> large_levers(const Situation& situation, const Form& rewritten,
                                 std::vector<Tuning::Choice>& left_out) {
  const OptimizeOptions& options = situation.options.optimize;
  const bool convolves = situation.on_gpu && has(rewritten, kConvolutions);
  std::vector<Choice> levers;
  // The default search takes most of a first run.
  if (convolves && situation.options.varying_shapes) levers.push_back(heuristic_search());
  levers.push_back({kRewrites});
  if (situation.on_gpu) {
    if (const std::optional<std::string> why = why_no_cuda_graph(situation, rewritten)) {
      left_out.push_back({.name = kCudaGraph, .reason = *why});
    } else {
      levers.push_back({.name = kCudaGraph, .settings = {.provider_options = {{SessionSettings::kCudaGraph, "1"}}}});
    }
  }
  if (options.error_budget) {
    levers.push_back(precision_choice(options));
  } else if (situation.on_gpu) {
    left_out.push_back({.name = "float16", .reason = "it needs an --error-budget"});
  }
  if (convolves && situation.options.varying_shapes) {
    left_out.push_back({.name = "prefer_nhwc", .reason = "it takes seconds to meet each new size"});
  } else if (convolves) {
    levers.push_back(provider_choice({{"prefer_nhwc", "1"}, {"fuse_conv_bias", "1"}}, kLayout));
    levers.push_back(provider_choice({{"prefer_nhwc", "1"}}, kLayout));
  }
  return levers;
}

std::vector<Choice> refinements(const Situation& situation, const Form& form) {
  std::vector<Choice> likely;
  std::vector<Choice> unlikely;
  add_rule_choices(situation.options.optimize, form, likely, unlikely);
  if (situation.on_gpu) {
    add_gpu_settings(situation, form, likely, unlikely);
  } else {
    add_cpu_settings(form, likely);
  }
  std::ranges::move(unlikely, std::back_inserter(likely));
  return likely;
}

}  // namespace onnxvet::commands::tuning
