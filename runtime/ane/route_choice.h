// Finding a route that works. The functions are declared in milane/model.h.
#pragma once

namespace milane::ane {

/// Makes the next `chosenRoute` try the routes again.
void forgetChosenRoute();

}  // namespace milane::ane
