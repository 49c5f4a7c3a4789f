#pragma once

/// Marks what the shared library exports.
#define MILANE_API __attribute__((visibility("default")))
/// Keeps back a class inside an exported one.
#define MILANE_PRIVATE __attribute__((visibility("hidden")))
