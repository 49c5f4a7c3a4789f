// Finding a route that works. milane/model.h and runtime/ane/machine.h declare the rest.
#pragma once

namespace milane::ane {

/// Makes the next `chosenRoute` try the routes again.
void forgetChosenRoute();

}  // namespace milane::ane
