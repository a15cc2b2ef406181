//! Finds the tokens that cover some part of a text. Labels and assistant masks both follow from it.

use std::ops::Range;

/// The indexes of the tokens that overlap `span`. `offsets` has each token's range, in order.
pub fn covering(offsets: &[Range<usize>], span: &Range<usize>) -> Range<usize> {
    let first = offsets.partition_point(|token| token.end <= span.start);
    first..first + offsets[first..].partition_point(|token| token.start < span.end)
}
