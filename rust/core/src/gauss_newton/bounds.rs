//! Constraints within a step, by an active set.
//!
//! With the damped curvature `L L^T`, a step is `-L^-T (L^-1 gradient + Y multipliers)`, where
//! `Y = L^-1 slopes`. The constraints' stiffness thus never enters the factorisation.

use super::mapped::{self, Mapped};
use super::objective::LeastSquares;
use super::problem::Constraints;
use crate::data::{Covariance, Metric, Uncertainties};
use crate::linalg::dot;
use crate::simd::{Real, Tile};
use crate::{Control, Result};
use faer::linalg::solvers::Solve;
use faer::{Col, Mat, MatRef, Side};
use ndarray::Array2;
use pulp::Simd;

/// After so many rounds with no fewer wrong rows, one row changes at a time, which cannot cycle.
const BOLD_ROUNDS: usize = 3;
const ROUNDS: usize = 60;

/// All is in units of each constraint's softness.
pub struct Bounds<S: Simd> {
    simd: S,
    rows: Mapped<S, f64>,
    lower: Vec<f64>,
    upper: Vec<f64>,
}

impl<S: Simd> Bounds<S> {
    pub fn new(simd: S, constraints: &Constraints, control: &Control) -> Result<Self> {
        let softness = &constraints.softness;
        let none = Array2::zeros((softness.len(), 0));
        let errors = Uncertainties::new(softness.clone(), none, Vec::new())?;
        let metric = Metric::new(simd, &Covariance::new(&errors, control)?, 0.0, 0.0, control)?;
        let scaled = |ends: &[f64]| ends.iter().zip(softness).map(|(end, s)| end / s).collect();
        Ok(Self {
            simd,
            rows: Mapped::new(simd, metric.into(), constraints.theory.clone()),
            lower: scaled(&constraints.lower),
            upper: scaled(&constraints.upper),
        })
    }

    /// By how much each value passes its bounds, with its sign.
    pub fn misses(&self, values: &[f64]) -> Vec<f64> {
        let miss = |(i, &value): (usize, &f64)| value - value.max(self.lower[i]).min(self.upper[i]);
        values.iter().enumerate().map(miss).collect()
    }

    fn is_equality(&self, row: usize) -> bool {
        self.lower[row] == self.upper[row]
    }
}

/// One replica's view of the bounds.
pub struct Active<'a, S: Simd> {
    pub bounds: &'a Bounds<S>,
    state: mapped::State<S, f64>,
    jacobian: Vec<Tile<S, f64>>,
    /// (constraints, weights), by moves in units of the prior's widths.
    slopes: Mat<f64>,
    /// The columns of Y that have been needed since the last factorisation.
    whitened: Vec<Option<Vec<f64>>>,
    /// The bound that holds each row, if any does.
    held: Vec<Option<f64>>,
    pub multipliers: Vec<f64>,
}

impl<'a, S: Simd> Active<'a, S> {
    pub fn new(bounds: &'a Bounds<S>, offsets: &[f64]) -> Self {
        let count = bounds.lower.len();
        let equalities = (0..count).map(|i| bounds.is_equality(i).then_some(bounds.lower[i]));
        Self {
            bounds,
            state: bounds.rows.state(offsets),
            jacobian: Vec::new(),
            slopes: Mat::zeros(count, bounds.rows.weights()),
            whitened: vec![None; count],
            held: equalities.collect(),
            multipliers: vec![0.0; count],
        }
    }

    pub fn values(&mut self, weights: &[f64]) -> Vec<f64> {
        let rows = &self.bounds.rows;
        let zeros = vec![Tile::zero(self.bounds.simd); rows.metric().tiles()];
        let mut values = zeros.clone();
        rows.residual(weights, &zeros, &mut values, &mut self.state);
        let lanes = values.iter().flat_map(|tile| tile.lanes());
        lanes.take(self.held.len()).copied().collect()
    }

    pub fn linearise(&mut self, weights: &[f64], width: &[f64]) {
        let (rows, tiles) = (&self.bounds.rows, self.bounds.rows.metric().tiles());
        (self.jacobian).resize(tiles * weights.len(), Tile::zero(self.bounds.simd));
        rows.linearise(weights, &mut self.state);
        rows.jacobian(&self.state, 0..tiles, &mut self.jacobian);
        for (weight, row) in self.jacobian.chunks(tiles).enumerate() {
            let column = self.slopes.col_as_slice_mut(weight);
            for (part, tile) in column.chunks_mut(Tile::<S, f64>::LANES).zip(row) {
                (part.iter_mut().zip(tile.lanes()))
                    .for_each(|(s, slope)| *s = slope * width[weight]);
            }
        }
        self.forget_factor();
    }

    pub fn forget_factor(&mut self) {
        self.whitened.fill(None);
    }

    /// The columns of Y for these rows.
    fn columns<T: Real>(&mut self, rows: &[usize], factor: MatRef<T>) -> Vec<&[f64]> {
        let new: Vec<usize> = rows
            .iter()
            .copied()
            .filter(|&i| self.whitened[i].is_none())
            .collect();
        let mut found = Mat::from_fn(factor.nrows(), new.len(), |p, k| {
            T::of(self.slopes[(new[k], p)])
        });
        factor.solve_lower_triangular_in_place(found.as_mut());
        for (&row, column) in new.iter().zip(found.col_iter()) {
            self.whitened[row] = Some(column.iter().map(|&y| y.into()).collect());
        }
        rows.iter()
            .filter_map(|&row| self.whitened[row].as_deref())
            .collect()
    }

    /// `ln det(1 + Y^T Y)` over the equalities, which weigh in the evidence as data do.
    pub fn log_determinant<T: Real>(&mut self, factor: MatRef<T>) -> f64 {
        let rows: Vec<usize> = (0..self.held.len())
            .filter(|&i| self.bounds.is_equality(i))
            .collect();
        let pivots = |llt: faer::linalg::solvers::Llt<f64>| {
            (0..rows.len()).map(|i| 2.0 * llt.L()[(i, i)].ln()).sum()
        };
        gram(&self.columns(&rows, factor), 1.0)
            .llt(Side::Lower)
            .map_or(f64::INFINITY, pivots)
    }

    /// Adds `Y multipliers` to `whitened`, which is `L^-1 gradient`, so that the step minimises
    /// the model plus `miss^2 / give`. Returns the values that are expected after the step.
    pub fn steer<T: Real>(
        &mut self,
        values: &[f64],
        whitened: &mut [f64],
        factor: MatRef<T>,
        give: f64,
    ) -> Vec<f64> {
        let free = whitened.to_vec();
        let (mut fewest, mut stalled, mut expected) = (usize::MAX, 0, values.to_vec());
        for _ in 0..ROUNDS {
            let held = self.held.iter().enumerate();
            let (rows, ends): (Vec<usize>, Vec<f64>) =
                held.filter_map(|(i, end)| Some((i, (*end)?))).unzip();
            let columns = self.columns(&rows, factor);
            let misses = Col::from_fn(rows.len(), |k| {
                values[rows[k]] - ends[k] - dot(columns[k], &free)
            });
            let Ok(llt) = gram(&columns, give).llt(Side::Lower) else {
                break;
            };
            let multipliers = llt.solve(&misses);
            whitened.copy_from_slice(&free);
            for (column, multiplier) in columns.iter().zip(multipliers.iter()) {
                (whitened.iter_mut().zip(*column)).for_each(|(z, y)| *z += multiplier * y);
            }
            self.multipliers.fill(0.0);
            (rows.iter().zip(multipliers.iter())).for_each(|(&row, &m)| self.multipliers[row] = m);
            let mut step = Col::from_fn(free.len(), |p| T::of(whitened[p]));
            factor
                .transpose()
                .solve_upper_triangular_in_place(step.as_mat_mut());
            let change = &self.slopes * Col::from_fn(free.len(), |p| Into::<f64>::into(step[p]));
            (0..values.len()).for_each(|i| expected[i] = values[i] - change[i]);

            let wrong = self.wrongly_held(&expected);
            if wrong.is_empty() {
                break;
            }
            stalled = if wrong.len() < fewest { 0 } else { stalled + 1 };
            fewest = fewest.min(wrong.len());
            for &(row, end) in &wrong[..if stalled > BOLD_ROUNDS {
                1
            } else {
                wrong.len()
            }] {
                self.held[row] = end;
            }
        }
        expected
    }

    /// The rows that pass a bound, or that a bound pulls the wrong way, with what should hold them.
    fn wrongly_held(&self, expected: &[f64]) -> Vec<(usize, Option<f64>)> {
        let (bounds, misses) = (self.bounds, self.bounds.misses(expected));
        let check = |row: usize| match self.held[row] {
            _ if bounds.is_equality(row) => None,
            Some(end) => {
                ((end == bounds.lower[row]) == (self.multipliers[row] > 0.0)).then_some((row, None))
            }
            None if misses[row] > 0.0 => Some((row, Some(bounds.upper[row]))),
            None => (misses[row] < 0.0).then_some((row, Some(bounds.lower[row]))),
        };
        (0..misses.len()).filter_map(check).collect()
    }
}

/// `Y^T Y + give`, with a little more on the diagonal for constraints that repeat each other.
fn gram(columns: &[&[f64]], give: f64) -> Mat<f64> {
    let height = columns.first().map_or(0, |column| column.len());
    let matrix = Mat::from_fn(height, columns.len(), |p, k| columns[k][p]);
    let mut gram = Mat::zeros(columns.len(), columns.len());
    crate::blocked::add_product(gram.as_mut(), matrix.transpose(), matrix.as_ref());
    (0..columns.len()).for_each(|k| gram[(k, k)] = gram[(k, k)] * (1.0 + 1e-12) + give);
    gram
}
