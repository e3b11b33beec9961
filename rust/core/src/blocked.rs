//! Large matrix products in blocks, which threads share and Ctrl-C can come between.

use crate::simd::Real;
use crate::{Control, Result};
use faer::linalg::matmul::matmul;
use faer::prelude::{Reborrow, ReborrowMut};
use faer::{Accum, Mat, MatMut, MatRef, Par};
use rayon::prelude::*;

const COLUMNS: usize = 128;
const DEPTH: usize = 2048;

/// `into += a * b`, on this thread.
pub fn add_product<T: Real>(into: MatMut<T>, a: MatRef<T>, b: MatRef<T>) {
    matmul(into, Accum::Add, a, b, T::of(1.0), Par::Seq);
}

/// `into += a * b`, everywhere or only in the blocks that reach the lower triangle.
pub fn add_blocks<T: Real>(
    mut into: MatMut<T>,
    [a, b]: [MatRef<T>; 2],
    lower_only: bool,
    control: &Control,
) -> Result<()> {
    let mut blocks = Vec::new();
    for first in (0..b.ncols()).step_by(COLUMNS) {
        let block;
        (block, into) = into.split_at_col_mut(COLUMNS.min(b.ncols() - first));
        blocks.push((first, block));
    }
    blocks.into_par_iter().try_for_each(|(first, block)| {
        let top = if lower_only { first } else { 0 };
        let (_, mut block) = block.split_at_row_mut(top);
        for start in (0..a.ncols()).step_by(DEPTH) {
            control.check()?;
            let depth = DEPTH.min(a.ncols() - start);
            let a = a.submatrix(top, start, block.nrows(), depth);
            let b = b.submatrix(start, first, depth, block.ncols());
            add_product(block.rb_mut(), a, b);
        }
        Ok(())
    })
}

pub fn product<T: Real>(a: MatRef<T>, b: MatRef<T>, control: &Control) -> Result<Mat<T>> {
    let mut result = Mat::zeros(a.nrows(), b.ncols());
    add_blocks(result.as_mut(), [a, b], false, control)?;
    Ok(result)
}

/// Adds `rows * rows^T` to the lower triangle of `into`. The upper one is then not to be read.
pub fn add_gram<T: Real>(into: MatMut<T>, rows: MatRef<T>, control: &Control) -> Result<()> {
    add_blocks(into, [rows, rows.transpose()], true, control)
}

/// Copies the lower triangle to the upper one.
pub fn mirror<T: Real>(mut matrix: MatMut<T>) {
    for column in 1..matrix.ncols() {
        for row in 0..column {
            matrix[(row, column)] = matrix.rb()[(column, row)];
        }
    }
}
