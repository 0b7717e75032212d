// What the detectors inside a launch share: names for the places in its source, and a way to
// report.
#pragma once

#include "host/check/reports.h"

namespace ascendrt::host::check {

// An operation's name and its place in the kernel's source.
using Label = uint32_t;

// None of these may be called with the model's lock held.
class Findings {
 public:
  void begin_launch(std::shared_ptr<Operation> operation);

  // The name and the site's file last as long as the launch.
  Label label(const char* name, Site site);
  Site site(Label label) const { return places_[label].site; }
  // "DataCopy at add.cpp:7"
  std::string describe(Label label) const;
  // "offset 64 of the buffer on device 0 of 256 bytes at 0x1000"
  std::string describe_global(uintptr_t address) const;

  // Whether a finding of this kind would be heard. Ask before putting one into words.
  bool wants(Kind kind) const;
  // Findings whose `culprit` is the same are told once.
  void tell(Kind kind, Label culprit, const std::string& headline,
            std::initializer_list<std::string> parties, const std::string& fix);

 private:
  struct Place {
    bool operator==(const Place& other) const { return name == other.name && site == other.site; }
    const char* name;
    Site site;
  };
  struct Hash {
    size_t operator()(const Place& place) const {
      return reinterpret_cast<uintptr_t>(place.site.where) * 31 + place.site.line;
    }
  };

  std::shared_ptr<Operation> operation_;
  std::vector<Place> places_;
  std::unordered_map<Place, Label, Hash> labels_;
  Label latest_ = 0;
};

}  // namespace ascendrt::host::check
