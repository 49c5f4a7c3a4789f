// Generating tokens.
#include "c/boundary.h"
#include "milane/language.h"

using namespace milane;
using namespace milane::c;

struct milane_text {  // NOLINT(readability-identifier-naming)
  LanguageModel text;
};

milane_status milane_text_new(const milane_model* model, milane_text** text) {
  return guarded([&] {
    given(text, "text");
    given(model, "model");
    *text = new milane_text{LanguageModel(model->model, model->onWarning)};
  });
}

void milane_text_free(milane_text* text) { delete text; }

milane_status milane_generate(milane_text* text, const int32_t* prompt, size_t promptCount,
                              const milane_sampling* sampling, int32_t* tokens, size_t most,
                              size_t* count) {
  return guarded([&] {
    given(count, "count");
    const std::span room = given(tokens, most, "tokens");
    const milane_sampling chosen = grown(sampling);
    GenerateOptions options{.count = std::ssize(room),
                            .temperature = chosen.temperature,
                            .topK = chosen.top_k,
                            .topP = chosen.top_p == 0 ? 1 : chosen.top_p,
                            .seed = chosen.seed};
    if (chosen.on_token) {
      options.onToken = [&](std::int32_t token, std::span<const float>) {
        return chosen.on_token(chosen.user, token);
      };
    }
    const Tokens made =
        given(text, "text")->text.generate(given(prompt, promptCount, "prompt"), options);
    std::ranges::copy(made, room.begin());
    *count = made.size();
  });
}

milane_status milane_text_reset(milane_text* text) {
  return guarded([&] { given(text, "text")->text.reset(); });
}
