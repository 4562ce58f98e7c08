// random_graphs COUNT [FIRST_SEED] [--every-rule] [--least-compared N] [--save FOLDER]
//
// Tries seeds until COUNT of them gave a valid graph. Prints one reproducer for each kind of fault, or saves the
// smallest of each kind in FOLDER. Exits with 1 on a fault, if fewer than N results were compared by value, and with
// --every-rule also if a rule never fired.

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <map>

#include "ir/io/io.h"
#include "passes/engine/rule.h"
#include "support/error.h"
#include "support/file.h"
#include "tests/fuzz/graphs/trial.h"

namespace onnxvet::fuzz {
namespace {

constexpr size_t kMostRules = 1024;
constexpr unsigned kSecondsPerGraph = 30;
// Of processor time. Some mutated loops never end, and waiting for them would take most of a campaign.
constexpr time_t kSecondsToProveValid = 1;
constexpr rlim_t kMostMemory = rlim_t{2} << 30;

struct Arguments {
  uint64_t count = 0;
  uint64_t first_seed = 1;
  bool every_rule = false;
  uint64_t least_compared = 0;
  std::string folder;
};

// Shared with the child that does the work, so that a crash loses nothing. ONNX Runtime dies on some random graphs.
struct Tally {
  uint64_t seed;
  bool seed_was_observed;
  uint64_t valid;
  uint64_t changed;
  uint64_t compared;
  uint64_t faults;
  std::array<uint64_t, kMostRules> fired;
  std::array<uint64_t, kMostRules> fired_on_broken;
};

void say(const std::string& line) {
  std::puts(line.c_str());
  std::fflush(stdout);
}

// 0 lifts the limit.
void limit_processor_time(time_t seconds) {
  const itimerval limit{.it_interval = {}, .it_value = {.tv_sec = seconds, .tv_usec = 0}};
  ::setitimer(ITIMER_PROF, &limit, nullptr);
}

Arguments parse(const std::vector<std::string>& words) {
  Arguments arguments;
  std::vector<uint64_t> numbers;
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "--every-rule") {
      arguments.every_rule = true;
    } else if (words[i] == "--least-compared" && i + 1 < words.size()) {
      arguments.least_compared = std::stoull(words[++i]);
    } else if (words[i] == "--save" && i + 1 < words.size()) {
      arguments.folder = words[++i];
    } else if (!words[i].empty() && words[i].find_first_not_of("0123456789") == std::string::npos) {
      numbers.push_back(std::stoull(words[i]));
    } else {
      fail("unknown argument '{}'", words[i]);
    }
  }
  if (numbers.empty() || numbers.size() > 2)
    fail("usage: random_graphs COUNT [FIRST_SEED] [--every-rule] [--least-compared N] [--save FOLDER]");
  arguments.count = numbers[0];
  if (numbers.size() == 2) arguments.first_seed = numbers[1];
  return arguments;
}

class Campaign {
 public:
  explicit Campaign(Arguments arguments) : arguments_(std::move(arguments)) {
    void* shared = ::mmap(nullptr, sizeof(Tally), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED || rules_.size() > kMostRules) fail("no room for the tally");
    tally_ = new (shared) Tally{.seed = arguments_.first_seed};
    if (!arguments_.folder.empty()) std::filesystem::create_directories(arguments_.folder);
  }

  bool run() {
    while (tally_->valid < arguments_.count) supervise();
    const uint64_t tried = tally_->seed - arguments_.first_seed;
    std::vector<std::string> idle;
    std::vector<std::string> unchecked;
    for (size_t i = 0; i < rules_.size(); ++i) {
      if (tally_->fired[i] == 0) (tally_->fired_on_broken[i] == 0 ? idle : unchecked).push_back(rules_[i].name);
    }
    say(text("{} valid graphs of {}; {} were rewritten, and {} of those compared by value; {} faults", tally_->valid,
             tried, tally_->changed, tally_->compared, tally_->faults));
    say(text("{} of {} rules fired{}{}", rules_.size() - idle.size(), rules_.size(), idle.empty() ? "" : "; not ",
             join(idle, " ")));
    if (!unchecked.empty()) say("Only on graphs that ONNX Runtime cannot judge: " + join(unchecked, " "));
    const bool compared_enough = tally_->compared >= arguments_.least_compared;
    if (!compared_enough) say(text("Too few were compared: {} are wanted", arguments_.least_compared));
    return tally_->faults == 0 && compared_enough && (idle.empty() || !arguments_.every_rule);
  }

 private:
  void supervise() {
    const pid_t child = ::fork();
    if (child < 0) fail("cannot start a process");
    if (child == 0) {
      work();
      std::_Exit(0);
    }
    int status = 0;
    ::waitpid(child, &status, 0);
    if (WIFEXITED(status) && WEXITSTATUS(status) != 0) fail("the work ended with status {}", WEXITSTATUS(status));
    if (WIFEXITED(status)) return;
    if (tally_->seed_was_observed) {
      Dice dice(tally_->seed);
      const Sample sample = generate(corpus_, dice);
      record({text("signal {}", WTERMSIG(status)), ir::print_model(sample.model)}, sample);
    }
    ++tally_->seed;
  }

  void work() {
#ifndef __SANITIZE_ADDRESS__
    const rlimit memory{kMostMemory, kMostMemory};
    ::setrlimit(RLIMIT_DATA, &memory);
#endif
    Laboratory laboratory{.on_observed = [&](bool valid) {
      limit_processor_time(0);
      tally_->seed_was_observed = true;
      tally_->valid += valid ? 1 : 0;
    }};
    for (; tally_->valid < arguments_.count; ++tally_->seed) {
      ::alarm(kSecondsPerGraph);
      limit_processor_time(kSecondsToProveValid);
      tally_->seed_was_observed = false;
      Dice dice(tally_->seed);
      std::optional<Sample> generated;
      try {
        generated = generate(corpus_, dice);
      } catch (const std::exception& error) {
        std::fprintf(stderr, "seed %s gives no graph: %s\n", std::to_string(tally_->seed).c_str(), error.what());
        std::abort();  // the supervisor goes on with the next seed, and with fresh memory
      }
      Sample& sample = *generated;
      try {
        count(try_sample(sample, dice, laboratory), sample);
      } catch (const std::exception& error) {
        if (tally_->seed_was_observed)
          record({"exception", text("# {}\n{}", error.what(), ir::print_model(sample.model))}, sample);
      }
    }
  }

  void count(const Outcome& outcome, const Sample& sample) {
    tally_->changed += outcome.valid && !outcome.rules_fired.empty() ? 1 : 0;
    tally_->compared += outcome.compared ? 1 : 0;
    for (const std::string& name : outcome.rules_fired) {
      ++(outcome.valid ? tally_->fired : tally_->fired_on_broken)
            .at(std::ranges::find(rules_, name, &passes::Rule::name) - rules_.begin());
    }
    if (outcome.fault) record(*outcome.fault, sample);
  }

  void record(const Fault& fault, const Sample& sample) {
    ++tally_->faults;
    say(text("seed {}: {}", tally_->seed, fault.kind));
    const std::string reproducer = text("# seed {}, from {}\n{}", tally_->seed, sample.ancestor, fault.details);
    if (arguments_.folder.empty()) {
      if (++times_seen_[fault.kind] == 1) say(reproducer);
      return;
    }
    std::string name = fault.kind;
    std::ranges::replace_if(name, [](char letter) { return letter == ' ' || letter == '/'; }, '-');
    const std::string path = arguments_.folder + "/" + name + ".txt";
    if (!std::filesystem::exists(path) || std::filesystem::file_size(path) > reproducer.size())
      write_file(path, reproducer);
  }

  Arguments arguments_;
  const passes::Rules& rules_ = passes::builtin_rules();
  std::vector<Sample> corpus_ = read_corpus(split(ONNXVET_CORPUS, ':'));
  std::map<std::string, size_t> times_seen_;
  Tally* tally_ = nullptr;
};

}  // namespace
}  // namespace onnxvet::fuzz

int main(int count, char** words) {
  try {
    return onnxvet::fuzz::Campaign(onnxvet::fuzz::parse({words + 1, words + count})).run() ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    std::_Exit(2);
  }
}
