//! Fixed functions of the features, which all members share and each weights in its own way.

use super::weighted_sum;
use crate::error::require;
use crate::simd::{Tile, Wide};
use crate::{Error, Result, vectorized};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis};
use pulp::{Arch, Simd, WithSimd};

/// A correlation function of the distance.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Matern3,
    Matern5,
    Gaussian,
}

impl Shape {
    /// The value k at a squared distance r^2, and `-k' / r`.
    #[inline(always)]
    fn apply<S: Simd, const N: usize>(self, square: Wide<S, f64, N>) -> [Wide<S, f64, N>; 2] {
        // The floor keeps the tails, and their products, out of the slow denormal range.
        let (one, floor) = (square.constant(1.0), square.constant(-100.0));
        if self == Self::Gaussian {
            return [(square * square.constant(-0.5)).max(floor).exp(); 2];
        }
        let order = if self == Self::Matern3 { 3.0 } else { 5.0 };
        let r = (square * square.constant(order)).sqrt().min(-floor);
        let decay = (-r).exp();
        if self == Self::Matern3 {
            return [(one + r) * decay, decay * r.constant(3.0)];
        }
        let value = (r * r).mul_add(r.constant(1.0 / 3.0), one + r);
        [value * decay, (one + r) * decay * r.constant(5.0 / 3.0)]
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// A row is a centre c and then the inverse lengths s: the shape at `|s (features - c)|`.
    Radial(Shape),
    /// The sine of `row . (features, 1)`.
    Wave,
    /// A row is two of those lists: the product of their sums.
    Product,
    /// With `p = row . (features, 1)`, a bend b last, and `d = max(0, p (1 - b p))`:
    /// `d^2 / (1 + d)`.
    Plane,
}

impl std::str::FromStr for Kind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Ok(match name {
            "matern3" => Self::Radial(Shape::Matern3),
            "matern5" => Self::Radial(Shape::Matern5),
            "gaussian" => Self::Radial(Shape::Gaussian),
            "wave" => Self::Wave,
            "product" => Self::Product,
            "plane" => Self::Plane,
            _ => return Err(Error::Argument(format!("unknown kind of unit {name:?}"))),
        })
    }
}

/// Units of one kind, with a row of numbers for each.
#[derive(Clone)]
pub struct Units {
    kind: Kind,
    pub features: usize,
    numbers: Vec<f64>,
    width: usize,
}

impl Units {
    pub fn new(kind: Kind, features: usize, rows: Array2<f64>) -> Result<Self> {
        let width = match kind {
            Kind::Radial(_) => 2 * features,
            Kind::Wave => features + 1,
            Kind::Product => 2 * features + 2,
            Kind::Plane => features + 2,
        };
        require(
            features > 0 && rows.ncols() == width,
            "the units do not match the features",
        )?;
        Ok(Self {
            kind,
            features,
            numbers: rows.into_iter().collect(),
            width,
        })
    }

    pub fn count(&self) -> usize {
        self.numbers.len() / self.width
    }

    /// Appends each unit's value or, with `slopes`, a radial unit's `-k' / r`.
    #[inline(always)]
    pub(super) fn push<S: Simd, const N: usize>(
        &self,
        features: &[Wide<S, f64, N>],
        slopes: bool,
        values: &mut Vec<Wide<S, f64, N>>,
    ) {
        let (count, zero) = (features.len(), features[0].constant(0.0));
        for row in self.numbers.chunks(self.width) {
            values.push(match self.kind {
                Kind::Radial(shape) => {
                    let mut square = zero;
                    for k in 0..count {
                        let step =
                            (features[k] - zero.filled(row[k])) * zero.filled(row[count + k]);
                        square = step.mul_add(step, square);
                    }
                    shape.apply(square)[usize::from(slopes)]
                }
                Kind::Wave => {
                    // Far out, as at the end of an open bin, a phase means nothing.
                    let far = zero.constant(1e9);
                    weighted_sum(row, features).min(far).max(-far).sin_cos().0
                }
                Kind::Product => {
                    weighted_sum(row, features) * weighted_sum(&row[count + 1..], features)
                }
                Kind::Plane => {
                    let past = weighted_sum(row, features);
                    let past = (past - past * zero.filled(row[count + 1]) * past).max(zero);
                    past * past / (past + zero.constant(1.0))
                }
            });
        }
    }

    /// Fills `values[unit, point]`.
    pub fn tabulate(
        &self,
        features: ArrayView2<f64>,
        slopes: bool,
        values: ArrayViewMut2<f64>,
    ) -> Result<()> {
        require(
            features.ncols() == self.features && values.dim() == (self.count(), features.nrows()),
            "the units do not match the features",
        )?;
        Arch::new().dispatch(Table(self, features.view(), slopes, values.reborrow()));
        Ok(())
    }
}

struct Table<'a>(&'a Units, ArrayView2<'a, f64>, bool, ArrayViewMut2<'a, f64>);

impl WithSimd for Table<'_> {
    type Output = ();

    fn with_simd<S: Simd>(self, simd: S) {
        let Self(units, features, slopes, mut values) = self;
        let lanes = Tile::<S, f64>::LANES;
        vectorized!(simd, {
            let (mut at, mut found) = (Vec::new(), Vec::new());
            let chunks = features.axis_chunks_iter(Axis(0), lanes);
            for (points, mut values) in chunks.zip(values.axis_chunks_iter_mut(Axis(1), lanes)) {
                at.clear();
                found.clear();
                for column in points.columns() {
                    at.push(Tile::<S, f64>::gather(simd, column.iter().copied()));
                }
                units.push(&at, slopes, &mut found);
                for (row, unit) in values.rows_mut().into_iter().zip(&found) {
                    if let Some(row) = row.into_slice() {
                        row.copy_from_slice(&unit.lanes()[..row.len()]);
                    }
                }
            }
        })
    }
}
