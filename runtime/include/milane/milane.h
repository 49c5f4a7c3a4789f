// All of milane's public API.
#pragma once

#include "milane/check.h"
#include "milane/chip.h"
#include "milane/error.h"
#include "milane/graph.h"
#include "milane/model.h"
#include "milane/npz.h"
#include "milane/ops.h"
#include "milane/optimize.h"
#include "milane/passes.h"
#include "milane/program.h"
#include "milane/read.h"
#include "milane/report.h"
#include "milane/session.h"
#include "milane/statistics.h"
#include "milane/tensor.h"
#include "milane/write.h"
