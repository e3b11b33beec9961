//! The term for the sigma of the product of every two points of a block.
//!
//! A few pairs with heavy tails carry most of this error, so it takes very many pairs to find
//! them. Two matrix products give them all at once.

use crate::blocked::add_product;
use crate::reduce::score::Rows;
use crate::reduce::standard::Point;
use faer::Mat;

/// A mean of more sigmas than this is taken as this many. Such a product is as good as linear,
/// and its variance would be lost in single precision.
const LARGEST_OFFSET: f64 = 15.0;
const LEAST_VARIANCE: f32 = 1e-4;

pub struct Spreads {
    /// Each point's mean, in sigmas.
    offsets: Rows,
    /// One over the prior's variance of each product.
    inverse: Mat<f32>,
    weight: f32,
}

/// The values with their means put back, their squares, and the sums over members of the
/// products of two values and of two squares.
#[inline(always)]
fn sums(offsets: &Rows, rows: &Rows) -> ([Rows; 2], [Mat<f32>; 2]) {
    let (mut values, mut squares) = (rows.clone(), rows.clone());
    for row in 0..rows.count() {
        let both = values.row_mut(row).iter_mut().zip(squares.row_mut(row));
        for ((value, square), offset) in both.zip(offsets.row(0)) {
            *value += offset;
            *square = *value * *value;
        }
    }
    let sums = [&values, &squares].map(|rows| rows.matrix().transpose() * rows.matrix());
    ([values, squares], sums)
}

#[inline(always)]
fn variance(first: f32, second: f32, count: f32) -> f32 {
    ((second - first * first * (1.0 / count)) * (1.0 / (count - 1.0))).max(LEAST_VARIANCE)
}

impl Spreads {
    /// `weight` is that of the mean squared relative error.
    pub fn new(prior: &Rows, points: &[Point], weight: f64) -> Self {
        let offsets = Rows::from_fn(1, points.len(), |_, i| {
            (points[i].mean / points[i].sigma).clamp(-LARGEST_OFFSET, LARGEST_OFFSET)
        });
        let (_, [first, second]) = sums(&offsets, prior);
        let inverse = Mat::from_fn(points.len(), points.len(), |i, j| {
            variance(first[(i, j)], second[(i, j)], prior.count() as f32).recip()
        });
        Self {
            offsets,
            inverse,
            weight: (weight / (points.len() as f64).powi(2)) as f32,
        }
    }

    /// The term for all `rows`. Its gradient is added to `slopes`.
    #[inline(always)]
    pub fn smooth(&self, rows: &Rows, slopes: &mut Rows) -> f64 {
        let ([values, squares], [mut first, mut second]) = sums(&self.offsets, rows);
        let (count, points) = (rows.count() as f32, self.inverse.nrows());
        let factor = 4.0 * self.weight / (count - 1.0);
        let mut errors = vec![0.0f32; points];
        // Each sum gives way to the derivative by it, with the factors of the chain rule.
        for j in 0..points {
            let inverse = &self.inverse.col_as_slice(j)[..points];
            let first = &mut first.col_as_slice_mut(j)[..points];
            let second = &mut second.col_as_slice_mut(j)[..points];
            for i in 0..points {
                let ratio = (variance(first[i], second[i], count) * inverse[i]).sqrt();
                errors[i] += (ratio - 1.0) * (ratio - 1.0);
                second[i] = factor * inverse[i] * (ratio - 1.0) / ratio;
                first[i] *= second[i] * (-1.0 / count);
            }
        }
        let [first, second] = [&first, &second].map(|sums| sums.get(..points, ..points));
        let mut by_squares = Rows::zeros(rows.count(), rows.width);
        for (into, by, rows) in [
            (&mut by_squares, second, &squares),
            (&mut *slopes, first, &values),
        ] {
            let into = into.matrix_mut().get_mut(.., ..points).transpose_mut();
            add_product(into, by, rows.matrix().get(.., ..points).transpose());
        }
        for row in 0..rows.count() {
            let factors = by_squares.row(row).iter().zip(values.row(row));
            for (slope, (by_square, value)) in slopes.row_mut(row).iter_mut().zip(factors) {
                *slope += by_square * value;
            }
        }
        f64::from(self.weight * errors.iter().sum::<f32>())
    }
}
