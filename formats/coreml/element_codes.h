// The numbers that stand for element types in a package's program.
#pragma once

#include "milane/tensor.h"

namespace milane::formats {

struct ElementCode {
  DType dtype;
  int code;
};

/// One for every DType.
inline constexpr ElementCode elementCodes[] = {
    {DType::boolean, 1},    {DType::string, 2},  {DType::fp16, 10},   {DType::fp32, 11},
    {DType::fp64, 12},      {DType::bf16, 13},   {DType::int8, 21},   {DType::int16, 22},
    {DType::int32, 23},     {DType::int64, 24},  {DType::int4, 25},   {DType::uint8, 31},
    {DType::uint16, 32},    {DType::uint32, 33}, {DType::uint64, 34}, {DType::uint4, 35},
    {DType::uint2, 36},     {DType::uint1, 37},  {DType::uint6, 38},  {DType::uint3, 39},
    {DType::fp8e4m3fn, 40}, {DType::fp8e5m2, 41}};

}  // namespace milane::formats
