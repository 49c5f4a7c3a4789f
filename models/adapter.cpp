// PEFT's folder.
#include "milane/adapter.h"

#include <cmath>
#include <set>

#include <llvm/ADT/StringRef.h>

#include "milane/weights.h"
#include "models/config.h"
#include "support/files/atomic_output.h"
#include "support/files/staging.h"
#include "support/json_writer.h"

namespace milane {
namespace {

namespace fs = std::filesystem;

constexpr const char *configName = "adapter_config.json",
                     *weightsName = "adapter_model.safetensors";

}  // namespace

Adapter Adapter::open(const fs::path& folder) {
  const auto config = models::Config::open(folder / configName);
  config.require(config.text("peft_type", "") == "LORA", "peft_type");
  config.require(config.text("bias", "none") == "none", "bias");
  for (const char* key : {"use_dora", "use_qalora", "lora_bias"})
    config.require(!config.flag(key, false), key);
  for (const char* key :
       {"rank_pattern", "alpha_pattern", "layer_replication", "alora_invocation_tokens"})
    config.require(config.isEmpty(key), key);
  // These start by changing the base's own weights.
  const std::string start =
      config.isText("init_lora_weights") ? config.text("init_lora_weights", "") : "gaussian";
  config.require(start == "gaussian" || start == "eva" || start == "orthogonal",
                 "init_lora_weights");
  Adapter adapter{config.size("r", 8), config.number("lora_alpha", 8),
                  Weights::open(folder / weightsName).tensors()};
  if (config.flag("use_rslora", false)) adapter.alpha *= std::sqrt(adapter.rank);
  return adapter;
}

void Adapter::save(const fs::path& folder) const {
  std::set<std::string> targets;
  for (const auto& [name, weight] : weights) {
    llvm::StringRef module = llvm::StringRef(name).rsplit(".lora_").first;
    module.consume_front("base_model.model.");
    targets.insert(module.str());
  }
  const bool isGpt2 = !targets.empty() && targets.begin()->starts_with("transformer.");
  const Json config{{"peft_type", "LORA"}, {"task_type", "CAUSAL_LM"},  {"r", rank},
                    {"lora_alpha", alpha}, {"target_modules", targets}, {"fan_in_fan_out", isGpt2}};
  const auto approve = [&](const fs::path& existing) {
    for (const fs::directory_entry& entry : fs::directory_iterator(existing)) {
      const std::string name = entry.path().filename().string();
      if (name == configName || name == weightsName || name == ".DS_Store" || Staging::isOne(entry))
        continue;
      fail(Location::inFile(folder.string()), Code::outputRefused,
           "will not replace this folder: it holds '{}', which milane did not write", name);
    }
  };
  replaceFolder(folder, approve, [&](const fs::path& staged) {
    writeNewFile(staged / configName, jsonText(config));
    saveSafetensors(weights, staged / weightsName, {{"format", "pt"}});
  });
}

}  // namespace milane
