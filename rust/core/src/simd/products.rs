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
            in_patches::<S, T, 4>(simd, sum, left, right, length, lower);
        } else {
            in_patches::<S, T, 3>(simd, sum, left, right, length, lower);
        }
    })
}

const HEIGHT: usize = 4;
const PATCH: usize = 16;

/// One step of a transposing sum: the lanes without `BIT` keep `a`, the others `b`, and each
/// adds its partner across `BIT`.
#[inline(always)]
fn fold<S: Simd, T: Real, const BIT: usize>(patch: &mut [Wide<S, T, 1>; PATCH]) {
    let lanes = Wide::<S, T, 1>::LANES;
    if BIT >= lanes {
        return;
    }
    for group in 0..PATCH / lanes {
        for i in group * lanes..group * lanes + BIT {
            let (a, b) = (patch[i], patch[i + BIT]);
            let (mut own, mut partner) = (a, a);
            for lane in 0..lanes {
                let from = if lane & BIT == 0 { &a } else { &b };
                own.lanes_mut()[lane] = from.lanes()[lane & !BIT];
                partner.lanes_mut()[lane] = from.lanes()[lane | BIT];
            }
            patch[i] = own + partner;
        }
    }
}

/// The sum of each register's lanes, at a fraction of the cost of summing each alone.
#[inline(always)]
fn totals<S: Simd, T: Real>(mut patch: [Wide<S, T, 1>; PATCH]) -> [T; PATCH] {
    fold::<S, T, 8>(&mut patch);
    fold::<S, T, 4>(&mut patch);
    fold::<S, T, 2>(&mut patch);
    fold::<S, T, 1>(&mut patch);
    let (lanes, mut totals) = (Wide::<S, T, 1>::LANES, [T::of(0.0); PATCH]);
    for group in 0..PATCH / lanes {
        totals[group * lanes..][..lanes].copy_from_slice(patch[group * lanes].lanes());
    }
    totals
}

#[inline(always)]
fn in_patches<S: Simd, T: Real, const WIDTH: usize>(
    simd: S,
    sum: MatMut<T>,
    left: Rows<S, T>,
    right: Rows<S, T>,
    length: usize,
    lower: bool,
) {
    let (rows, columns) = sum.shape();
    let mut sum = sum
        .try_as_col_major_mut()
        .expect("faer's own matrices are column-major");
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
            let mut sums = [[Wide::<S, T, 1>::zero(simd); HEIGHT]; WIDTH];
            for tile in 0..length {
                for register in 0..4 {
                    // In this order the sums, three of b and one of a just fill 16 registers.
                    for i in 0..HEIGHT {
                        let a = a[i][tile].register(register);
                        for j in 0..WIDTH {
                            sums[j][i] = a.mul_add(b[j][tile].register(register), sums[j][i]);
                        }
                    }
                }
            }
            let mut patch = [Wide::zero(simd); PATCH];
            for at in 0..WIDTH * HEIGHT {
                patch[at] = sums[at / HEIGHT][at % HEIGHT];
            }
            let totals = totals(patch);
            for j in 0..WIDTH.min(columns - column) {
                let entries = &mut sum.as_mut().col_mut(column + j).as_slice_mut()[row..];
                let add = |entries: &mut [T]| {
                    entries
                        .iter_mut()
                        .zip(&totals[j * HEIGHT..])
                        .for_each(|(e, &t)| *e += t);
                };
                match entries.first_chunk_mut::<HEIGHT>() {
                    Some(whole) => add(whole),
                    None => add(entries),
                }
            }
        }
    }
}
