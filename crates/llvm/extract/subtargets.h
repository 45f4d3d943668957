// Subtarget features: which imply which, which each CPU has, and the registers that they reserve.
#pragma once

#include "registers.h"

inline ArrayRef<SubtargetFeatureKV> allFeatures(const Probe &probe) {
  return probe.function->getSubtarget().getAllProcessorFeatures();
}

inline std::string featureNames(const Probe &probe, const FeatureBitset &features) {
  std::string names;
  for (const SubtargetFeatureKV &feature : allFeatures(probe))
    if (features[feature.Value])
      addWord(names, feature.Key);
  return names;
}

inline FeatureBitset impliedBy(const Probe &probe, const SubtargetFeatureKV &feature) {
  FeatureBitset all = feature.Implies.getAsBitset();
  for (FeatureBitset earlier; earlier != all;) {
    earlier = all;
    for (const SubtargetFeatureKV &other : allFeatures(probe))
      if (all[other.Value])
        all |= other.Implies.getAsBitset();
  }
  return all;
}

inline json::Object describeFeatures(const Probe &probe) {
  json::Object implies;
  for (const SubtargetFeatureKV &feature : allFeatures(probe))
    if (FeatureBitset implied = impliedBy(probe, feature); implied.any())
      implies[feature.Key] = featureNames(probe, implied);
  json::Object cpus{{"", featureNames(probe, probe.features("", ""))}};
  for (const auto &cpu : probe.function->getSubtarget().getAllProcessorDescriptions())
    cpus[cpu.Key] = featureNames(probe, probe.features(cpu.Key, ""));
  return json::Object{{"implies", std::move(implies)}, {"cpus", std::move(cpus)}};
}

// Each feature that reserves more registers than the baseline when it is on, or after a `-`, when
// it is off.
inline json::Object describeReservingFeatures(const Recipe &recipe, const RegisterFile &file) {
  const std::string &baseline = recipe.variants.back().features;
  Probe base(recipe, baseline, recipe.probeConvention);
  const FeatureBitset &isOn = base.function->getSubtarget().getFeatureBits();
  ArrayRef<SubtargetFeatureKV> features = allFeatures(base);
  auto answers = askEach(features.size(), [&](size_t at) -> json::Value {
    const char *sign = isOn[features[at].Value] ? ",-" : ",+";
    Probe probe(recipe, baseline + sign + features[at].Key, recipe.probeConvention);
    // The registers that overlap these are reserved with them, so tuples need no mention.
    return file.listWhere([&](MCRegister reg) {
      return !file[reg].isTuple && probe.function->getRegInfo().isReserved(reg) &&
             !base.function->getRegInfo().isReserved(reg);
    });
  });
  json::Object reserving;
  for (size_t at = 0; at < features.size(); at++) {
    FeatureBitset implied = impliedBy(base, features[at]);
    auto saysTheSame = [&](size_t other) {
      return implied[features[other].Value] && answers[other] == answers[at];
    };
    if (answers[at].getAsString().value_or("") != "" && none_of(seq(features.size()), saysTheSame))
      reserving[(isOn[features[at].Value] ? "-" : "") + std::string(features[at].Key)] =
          answers[at];
  }
  return reserving;
}
