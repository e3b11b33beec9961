//! All the dot products between two sets of rows.

use super::{Real, Tile, Wide};
use crate::vectorized;
use faer::MatMut;
use pulp::Simd;

/// Row `i` starts at `tiles[i * stride]`.
#[derive(Clone, Copy)]
pub struct Rows<'a, S: Simd, T: Real> {
    pub tiles: &'a [Tile<S, T>],
    pub stride: usize,
}

/// `sum[i, j] += left[i] . right[j]` over `length` tiles; with `lower`, only `i >= j` is certain.
pub fn add_products<S: Simd, T: Real>(
    simd: S,
    sum: MatMut<T>,
    left: Rows<S, T>,
    right: Rows<S, T>,
    length: usize,
    lower: bool,
) {
    vectorized!(simd, {
        if S::REGISTER_COUNT >= 32 {
            in_patches::<S, T, 4, 4>(simd, sum, left, right, length, lower);
        } else {
            in_patches::<S, T, 4, 3>(simd, sum, left, right, length, lower);
        }
    })
}

#[inline(always)]
fn in_patches<S: Simd, T: Real, const HEIGHT: usize, const WIDTH: usize>(
    simd: S,
    mut sum: MatMut<T>,
    left: Rows<S, T>,
    right: Rows<S, T>,
    length: usize,
    lower: bool,
) {
    let (rows, columns) = sum.shape();
    for column in (0..columns).step_by(WIDTH) {
        // A patch that overhangs repeats the last row, and drops its products.
        let mut b = [&right.tiles[..length]; WIDTH];
        for j in 0..WIDTH {
            b[j] = &right.tiles[(column + j).min(columns - 1) * right.stride..][..length];
        }
        for row in (if lower { column } else { 0 }..rows).step_by(HEIGHT) {
            let mut a = [&left.tiles[..length]; HEIGHT];
            for i in 0..HEIGHT {
                a[i] = &left.tiles[(row + i).min(rows - 1) * left.stride..][..length];
            }
            let mut patch = [[Wide::<S, T, 1>::zero(simd); HEIGHT]; WIDTH];
            for tile in 0..length {
                for register in 0..4 {
                    for j in 0..WIDTH {
                        let b = b[j][tile].register(register);
                        for i in 0..HEIGHT {
                            patch[j][i] = a[i][tile].register(register).mul_add(b, patch[j][i]);
                        }
                    }
                }
            }
            let mut totals = [[T::of(0.0); HEIGHT]; WIDTH];
            for j in 0..WIDTH {
                for i in 0..HEIGHT {
                    totals[j][i] = patch[j][i].sum();
                }
            }
            for j in 0..WIDTH.min(columns - column) {
                for i in 0..HEIGHT.min(rows - row) {
                    sum[(row + i, column + j)] += totals[j][i];
                }
            }
        }
    }
}
