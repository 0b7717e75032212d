#include "driver/settings.h"

#include <cstdlib>

namespace ascendrt {
namespace {

Settings current;

template <typename Value>
struct Choice {
  const char* word;
  Value value;
};

constexpr Choice<BackendChoice> kBackends[] = {
    {"auto", BackendChoice::kAuto}, {"cann", BackendChoice::kCann}, {"host", BackendChoice::kHost}};
constexpr Choice<bool> kSwitches[] = {{"1", true},      {"0", false}, {"true", true},
                                      {"false", false}, {"on", true}, {"off", false},
                                      {"yes", true},    {"no", false}};

// Lower case by ASCII, whatever the locale, and without the spaces around it.
std::string normalized(std::string text) {
  constexpr const char* kSpaces = " \t\n\v\f\r";
  text.erase(text.find_last_not_of(kSpaces) + 1).erase(0, text.find_first_not_of(kSpaces));
  for (char& letter : text) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return text;
}

// An unset or empty variable leaves `value` alone.
template <typename Value, size_t kCount, typename Target>
Status read(const char* variable, const Choice<Value> (&choices)[kCount], Target& value) {
  const char* text = std::getenv(variable);
  const std::string word = normalized(text != nullptr ? text : "");
  if (word.empty()) return kOk;
  std::string good;
  for (const Choice<Value>& choice : choices) {
    if (word == choice.word) {
      value = choice.value;
      return kOk;
    }
    good.append(good.empty() ? "" : ", ").append(choice.word);
  }
  return fail(kBackendError, std::string(variable) + " is '" + text + "'; use one of: " + good);
}

}  // namespace

const Settings& settings() { return current; }

Status read_check_setting(std::optional<bool>* check) {
  return read("ASCENDRT_CHECK", kSwitches, *check);
}

Status read_settings() {
  Settings fresh;
  std::optional<bool> check;
  ASCENDRT_TRY(read("ASCENDRT_BACKEND", kBackends, fresh.backend));
  ASCENDRT_TRY(read_check_setting(&check));
  fresh.check = check.value_or(false);
  ASCENDRT_TRY(read("ASCENDRT_LAUNCH_BLOCKING", kSwitches, fresh.launch_blocking));
  ASCENDRT_TRY(read("ASCENDRT_NO_CACHE", kSwitches, fresh.no_cache));
  current = fresh;
  return kOk;
}

}  // namespace ascendrt
