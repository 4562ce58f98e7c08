#include "passes/engine/pattern.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <stdexcept>

#include "support/text.h"

namespace onnxvet::passes {
namespace {

class Parser {
 public:
  explicit Parser(std::string_view source) : source_(source), rest_(source) {}

  Pattern parse_all() {
    Pattern pattern = parse(false);
    if (peek() != '\0') reject("the end");
    return pattern;
  }

 private:
  Pattern parse(bool shared) {
    shared = take("&") || shared;
    if (take("{")) return parse_choice(shared);
    if (std::isdigit(peek()) != 0 || peek() == '-') return parse_number();
    if (take("#")) return leaf(Pattern::Kind::Constant, word());
    const std::string_view first = word();
    if (take(":")) {
      Pattern named = parse(shared);
      named.name = first;
      return named;
    }
    // In `{a | b}` the bar separates patterns, and in `Add|Sub(..)` operators.
    const bool lists_operators = rest_.starts_with('|') && std::isupper(first.substr(first.rfind('.') + 1)[0]) != 0;
    if (lists_operators || peek() == '(' || rest_.starts_with("?(")) return parse_node(first, shared);
    return leaf(Pattern::Kind::Any, first);
  }

  Pattern leaf(Pattern::Kind kind, std::string_view name) {
    return {.kind = kind, .name = std::string(name == "_" ? "" : name), .may_be_omitted = take("?")};
  }

  Pattern parse_number() {
    Pattern pattern{.kind = Pattern::Kind::Number};
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), pattern.number);
    if (error != std::errc()) reject("a number");
    rest_.remove_prefix(static_cast<size_t>(end - rest_.data()));
    pattern.may_be_omitted = take("?");
    return pattern;
  }

  Pattern parse_choice(bool shared) {
    Pattern pattern{.kind = Pattern::Kind::Choice};
    pattern.children.push_back(parse(shared));
    while (take("|")) pattern.children.push_back(parse(shared));
    expect("}");
    pattern.may_be_omitted = take("?");
    return pattern;
  }

  Pattern parse_node(std::string_view first, bool shared) {
    Pattern pattern{.kind = Pattern::Kind::Node, .shared = shared};
    if (first != "*") pattern.operators.push_back(Operator::parse(first));
    while (take("|")) pattern.operators.push_back(Operator::parse(word()));
    pattern.may_be_skipped = take("?");
    expect("(");
    while (!take(")")) {
      if (pattern.takes_more_inputs) reject("')'");
      if (!pattern.children.empty()) expect(",");
      pattern.takes_more_inputs = take("...");
      if (!pattern.takes_more_inputs) pattern.children.push_back(parse(shared));
    }
    if (pattern.may_be_skipped && pattern.children.empty()) reject("an input of the optional node");
    pattern.may_be_omitted = take("?");
    return pattern;
  }

  std::string_view word() {
    const size_t length =
        peek() == '*' ? 1
                      : static_cast<size_t>(std::find_if_not(rest_.begin(), rest_.end(), is_letter) - rest_.begin());
    if (length == 0) reject("a name");
    const std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return taken;
  }

  static bool is_letter(char letter) { return std::isalnum(letter) != 0 || letter == '_' || letter == '.'; }

  char peek() {
    while (!rest_.empty() && std::isspace(rest_.front()) != 0) rest_.remove_prefix(1);
    return rest_.empty() ? '\0' : rest_.front();
  }

  bool take(std::string_view token) {
    if (peek() != token.front() || !rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) reject(text("'{}'", token));
  }

  [[noreturn]] void reject(std::string_view expected) const {
    throw std::logic_error(text("in the pattern \"{}\": expected {} before \"{}\"", source_, expected, rest_));
  }

  std::string_view source_;
  std::string_view rest_;
};

}  // namespace

Operator Operator::parse(std::string_view qualified) {
  const size_t dot = qualified.rfind('.');
  if (dot == std::string_view::npos) return {{}, std::string(qualified)};
  return {std::string(qualified.substr(0, dot)), std::string(qualified.substr(dot + 1))};
}

bool Pattern::accepts_operator(const ir::Node& node) const {
  return operators.empty() || std::any_of(operators.begin(), operators.end(),
                                          [&](const Operator& one) { return node.is(one.domain, one.op); });
}

bool Pattern::may_start_at(std::string_view op) const {
  if (kind == Kind::Choice) {
    return std::any_of(children.begin(), children.end(), [&](const Pattern& one) { return one.may_start_at(op); });
  }
  if (kind != Kind::Node) return false;
  return operators.empty() || (may_be_skipped && children.front().may_start_at(op)) ||
         std::any_of(operators.begin(), operators.end(), [&](const Operator& one) { return one.op == op; });
}

Pattern parse_pattern(std::string_view source) { return Parser(source).parse_all(); }

}  // namespace onnxvet::passes
