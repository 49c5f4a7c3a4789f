// Moving the elements of small matrices with vector instructions.
#pragma once

#include <algorithm>
#include <cstring>
#include <utility>

#include "ir/tensor/shape.h"

namespace milane::ir {

/// For runs so short that a call of `memcpy` would take longer than the copy.
inline void copyShort(const float* source, int64_t count, float* target) {
  const auto copyBy = [&]<int64_t piece>() {
    // The last piece overlaps the one before it, which spares a loop over the rest.
    for (int64_t i = 0; i < count; i += piece) {
      const int64_t at = std::min(i, count - piece);
      std::memcpy(target + at, source + at, piece * sizeof(float));
    }
  };
  if (count >= 64) return copyBy.operator()<64>();
  if (count >= 8) return copyBy.operator()<8>();
  if (count >= 4) return copyBy.operator()<4>();
  if (count >= 2) return copyBy.operator()<2>();
  if (count == 1) *target = *source;
}

template <class Word>
using Row [[gnu::vector_size(16)]] = Word;

/// Transposes the square whose side is one vector, by shuffling its two halves together as often
/// as the side can be halved.
template <class Word, std::size_t... lane>
void transposeSquare(const Word* source, int64_t sourceStride, Word* target, int64_t targetStride,
                     std::index_sequence<lane...>) {
  constexpr std::size_t side = sizeof...(lane);
  Row<Word> rows[side];
  (std::memcpy(&rows[lane], source + int64_t{lane} * sourceStride, sizeof(Row<Word>)), ...);
  for (std::size_t round = 1; round < side; round *= 2) {
    const Row<Word> old[] = {rows[lane]...};
    for (std::size_t i = 0; i < side / 2; ++i) {
      const Row<Word>&a = old[i], &b = old[i + side / 2];
      rows[2 * i] = __builtin_shufflevector(a, b, (lane / 2 + lane % 2 * side)...);
      rows[2 * i + 1] = __builtin_shufflevector(a, b, ((side + lane) / 2 + lane % 2 * side)...);
    }
  }
  (std::memcpy(target + int64_t{lane} * targetStride, &rows[lane], sizeof(Row<Word>)), ...);
}

/// `target` has `rows` and `columns`. A transposition that walks whole rows misses the cache at
/// every element, so this goes tile by tile.
template <class Word>
void transposeMatrix(const Word* source, int64_t sourceStride, Word* target, int64_t targetStride,
                     int64_t rows, int64_t columns) {
  constexpr int64_t tile = 32;
  constexpr int64_t side = sizeof(Row<Word>) / sizeof(Word);
  const int64_t wholeRows = rows - rows % side;
  const int64_t wholeColumns = columns - columns % side;
  for (int64_t top = 0; top < wholeRows; top += tile) {
    for (int64_t left = 0; left < wholeColumns; left += tile) {
      for (int64_t row = top; row < std::min(top + tile, wholeRows); row += side) {
        for (int64_t column = left; column < std::min(left + tile, wholeColumns); column += side) {
          transposeSquare(source + column * sourceStride + row, sourceStride,
                          target + row * targetStride + column, targetStride,
                          std::make_index_sequence<side>());
        }
      }
    }
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = row < wholeRows ? wholeColumns : 0; column < columns; ++column) {
      target[row * targetStride + column] = source[column * sourceStride + row];
    }
  }
}

}  // namespace milane::ir
