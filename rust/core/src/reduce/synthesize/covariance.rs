//! Terms that compare covariances: of the principal components, and of products of two values.

use crate::blocked::add_product;
use crate::random::Stream;
use crate::reduce::score::Rows;
use crate::reduce::standard::Point;
use faer::{Mat, Scale};
use rand::RngExt;

/// Products are compared with each other in groups of this many.
const GROUP: usize = 64;

/// A weighted sum of the squared errors of a covariance matrix.
pub struct Covariance {
    pub target: Mat<f32>,
    pub weight: f32,
}

/// Takes the mean off each column, and returns the columns' covariance.
#[inline(always)]
fn centre(values: &mut Rows) -> Mat<f32> {
    let count = values.count();
    let mut mean = vec![0.0; values.width];
    for row in 0..count {
        for (mean, value) in mean.iter_mut().zip(values.row(row)) {
            *mean += value * (1.0 / count as f32);
        }
    }
    for row in 0..count {
        for (value, mean) in values.row_mut(row).iter_mut().zip(&mean) {
            *value -= mean;
        }
    }
    values.matrix().transpose() * values.matrix() * Scale(1.0 / (count - 1) as f32)
}

impl Covariance {
    /// The term for these members, and its gradient.
    #[inline(always)]
    pub fn smooth(&self, mut values: Rows) -> (f64, Rows) {
        let mut errors = centre(&mut values) - &self.target;
        let term = self.weight * errors.squared_norm_l2();
        errors *= Scale(4.0 * self.weight / (values.count() - 1) as f32);
        let mut slopes = Rows::zeros(values.count(), values.width);
        add_product(
            slopes.matrix_mut().transpose_mut(),
            errors.as_ref(),
            values.matrix().transpose(),
        );
        (term.into(), slopes)
    }
}

/// The products of two runs of points, each in units of its own sigma.
///
/// Observables are mostly bilinear in the functions. Matching the functions' covariance alone
/// would leave the search free to spoil them.
pub struct Products {
    /// Where the two runs start.
    starts: [usize; 2],
    /// The coefficients of a, of b and of a b, for values a and b in the prior's units.
    factors: [Vec<f32>; 3],
    covariance: Covariance,
}

impl Products {
    /// Random runs of `points`, which are the columns of `prior`. `weight` is that of the mean
    /// squared error.
    pub fn new(prior: &Rows, points: &[Point], weight: f64, stream: &mut Stream) -> Self {
        let length = GROUP.min(points.len().div_ceil(2));
        let starts = [(); 2].map(|()| stream.random_range(0..=points.len() - length));
        let [a, b] = starts.map(|start| &points[start..start + length]);
        let offset = |point: &Point| point.mean / point.sigma;
        let unscaled = (a.iter().zip(b)).map(|(a, b)| [offset(b), offset(a), 1.0]);
        let unscaled: Vec<_> = unscaled.collect();
        let mut products = Self {
            starts,
            factors: [0, 1, 2].map(|k| unscaled.iter().map(|three| three[k] as f32).collect()),
            covariance: Covariance {
                target: Mat::new(),
                weight: (weight / (length * length) as f64) as f32,
            },
        };
        let covariance = centre(&mut products.values(prior));
        let scale = |i: usize| covariance[(i, i)].max(1e-6).sqrt().recip();
        for factors in &mut products.factors {
            (0..length).for_each(|i| factors[i] *= scale(i));
        }
        let width = covariance.nrows();
        products.covariance.target = Mat::from_fn(width, width, |i, j| {
            covariance[(i, j)] * scale(i) * scale(j)
        });
        products
    }

    #[inline(always)]
    fn values(&self, rows: &Rows) -> Rows {
        let length = self.factors[0].len();
        let [by_a, by_b, by_both] = self.factors.each_ref().map(|f| &f[..length]);
        let mut values = Rows::zeros(rows.count(), length);
        for row in 0..rows.count() {
            let [a, b] = self.starts.map(|start| &rows.row(row)[start..][..length]);
            for (i, value) in values.row_mut(row)[..length].iter_mut().enumerate() {
                *value = by_a[i] * a[i] + (by_b[i] + by_both[i] * a[i]) * b[i];
            }
        }
        values
    }

    /// The term for all `rows`. Its gradient is added to `slopes`.
    #[inline(always)]
    pub fn smooth(&self, rows: &Rows, slopes: &mut Rows) -> f64 {
        let (term, by_product) = self.covariance.smooth(self.values(rows));
        let length = self.factors[0].len();
        let by_both = &self.factors[2][..length];
        for row in 0..rows.count() {
            let by_product = &by_product.row(row)[..length];
            for side in 0..2 {
                let other = &rows.row(row)[self.starts[1 - side]..][..length];
                let alone = &self.factors[side][..length];
                let slopes = &mut slopes.row_mut(row)[self.starts[side]..][..length];
                for i in 0..length {
                    slopes[i] += by_product[i] * (alone[i] + by_both[i] * other[i]);
                }
            }
        }
        term
    }
}
