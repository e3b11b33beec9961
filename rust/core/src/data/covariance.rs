//! A covariance matrix as independent blocks, factorised once.

use super::low_rank::{LowRank, Rows};
use super::shifts::row;
use super::triangular::cholesky;
use super::{Shifts, Uncertainties};
use crate::blocked::product;
use crate::error::require;
use crate::linalg::dot;
use crate::{Control, Error, Result};
use faer::Mat;
use ndarray::ArrayView2;
use rayon::prelude::*;
use std::any::Any;
use std::sync::{Arc, Mutex, OnceLock};

/// The most points in one dense block.
pub const DENSE_LIMIT: usize = 10_000;
/// Beyond this ratio of correlated to uncorrelated error, the Woodbury identity loses its digits.
const WOODBURY_RANGE: f64 = 1e6;

/// A block of the covariance in units of [`Covariance::scale`].
pub(super) enum Factor {
    LowRank(LowRank),
    /// The Cholesky factor, and its inverse once a trainer has asked for it.
    Dense {
        lower: Mat<f64>,
        inverse: OnceLock<Mat<f64>>,
    },
}

pub(super) struct Block {
    pub points: Vec<usize>,
    pub factor: Factor,
}

pub struct Covariance {
    pub(super) blocks: Vec<Block>,
    pub(super) shifts: Shifts,
    /// The uncorrelated error of each point, or in a dense block its total error.
    pub(super) scale: Vec<f64>,
    pub(crate) hold: Option<Hold>,
    /// The last [`super::Metric`] that was made of it, and that one's limit for weak modes.
    pub(super) last_metric: Mutex<Option<(f64, Arc<dyn Any + Send + Sync>)>>,
}

/// One more term for a trainer's loss, `(vector . residual)^2`, on the overall size of the fit.
pub(crate) struct Hold {
    /// The values whose size it is.
    pub along: Vec<f64>,
    /// The inverse variance with which the size is to be held.
    pub precision: f64,
    /// For residuals in units of [`Covariance::scale`].
    pub vector: Vec<f64>,
}

impl Block {
    /// `points` is sorted. Fills in their entries of `scale`.
    fn new(
        errors: &Uncertainties,
        shifts: ArrayView2<f64>,
        points: Vec<usize>,
        scale: &mut [f64],
        control: &Control,
    ) -> Result<Self> {
        let sources = errors.sources_of(&points);
        let too_precise = points.iter().copied().find(|&point| {
            let limit = errors.uncorrelated[point] * WOODBURY_RANGE;
            let beyond = |any, shift: &f64| any | (shift.abs() >= limit);
            row(shifts, point).iter().fold(limit <= 0.0, beyond)
        });
        let position = |point: &usize| points.binary_search(point).ok();
        let dense: Vec<_> = errors
            .dense
            .iter()
            .filter(|b| position(&b.points[0]).is_some())
            .collect();
        if let (Some(point), true) = (too_precise, dense.is_empty())
            && (sources.is_empty() || points.len() > DENSE_LIMIT)
        {
            return Err(Error::Singular { point });
        }
        if dense.is_empty() && too_precise.is_none() && sources.len() <= points.len() {
            for &point in &points {
                scale[point] = errors.uncorrelated[point];
            }
            let rows = Rows {
                shifts: shifts.view(),
                points: &points,
                scale,
            };
            let factor = Factor::LowRank(LowRank::new(rows, sources, control)?);
            return Ok(Self { points, factor });
        }

        if points.len() > DENSE_LIMIT {
            return Err(Error::DenseTooLarge {
                points: points.len(),
                limit: DENSE_LIMIT,
            });
        }
        let shifts = Mat::from_fn(points.len(), sources.len(), |i, k| {
            shifts[(points[i], sources[k])]
        });
        let mut matrix = product(shifts.as_ref(), shifts.transpose(), control)?;
        for block in dense {
            let at: Vec<usize> = block.points.iter().filter_map(position).collect();
            for ((j, i), entry) in block.matrix.indexed_iter() {
                matrix[(at[i], at[j])] += entry;
            }
        }
        for (i, &point) in points.iter().enumerate() {
            matrix[(i, i)] += errors.uncorrelated[point].powi(2);
            scale[point] = matrix[(i, i)].sqrt();
        }
        let mut lower = cholesky(matrix, &points, control)?;
        for column in lower.col_iter_mut() {
            column
                .iter_mut()
                .zip(&points)
                .for_each(|(l, &point)| *l /= scale[point]);
        }
        Ok(Self {
            points,
            factor: Factor::Dense {
                lower,
                inverse: OnceLock::new(),
            },
        })
    }

    /// The inverse covariance times columns.
    fn solve(&self, rows: Rows, scaled: &mut Mat<f64>, control: &Control) -> Result<()> {
        match &self.factor {
            Factor::Dense { lower, .. } => {
                lower.solve_lower_triangular_in_place(&mut *scaled);
                lower.transpose().solve_upper_triangular_in_place(scaled);
            }
            Factor::LowRank(factor) => factor.reduce(rows, scaled, |_| 1.0, control)?,
        }
        Ok(())
    }

    /// Vectors as columns, turned so that the squared norm of each is its chi2.
    fn whiten(&self, rows: Rows, scaled: &mut Mat<f64>, control: &Control) -> Result<()> {
        let weight = |variance: f64| 1.0 / (1.0 + (1.0 + variance).sqrt().recip());
        match &self.factor {
            Factor::Dense { lower, .. } => lower.solve_lower_triangular_in_place(scaled),
            Factor::LowRank(factor) => factor.reduce(rows, scaled, weight, control)?,
        }
        Ok(())
    }
}

impl Covariance {
    pub fn new(errors: &Uncertainties, control: &Control) -> Result<Self> {
        let mut scale = vec![0.0; errors.points()];
        let mut blocks = Vec::new();
        for points in errors.groups() {
            control.check()?;
            let block =
                |shifts: ArrayView2<f64>| Block::new(errors, shifts, points, &mut scale, control);
            blocks.push(errors.shifts.read(block)?);
        }
        Ok(Self {
            blocks,
            shifts: errors.shifts.clone(),
            scale,
            hold: None,
            last_metric: Mutex::default(),
        })
    }

    /// Takes a multiple of `along along^T` out of the covariance that a trainer sees.
    ///
    /// Where correlated errors leave the size of the fit loose, a prior would shrink it. Without
    /// a prior this changes no fit, and the data replicas still carry the whole error.
    ///
    /// That needs `along` to be a fit. `precision` is the inverse variance wanted for its size.
    pub fn holding_size(
        mut self,
        along: &[f64],
        precision: f64,
        control: &Control,
    ) -> Result<Self> {
        require(
            along.len() == self.scale.len(),
            "each point needs one value",
        )?;
        let scaled: Vec<f64> = along.iter().zip(&self.scale).map(|(a, s)| a / s).collect();
        let mut vector = scaled.clone();
        for block in self.blocks.iter() {
            let mut solved = Mat::from_fn(block.points.len(), 1, |i, _| scaled[block.points[i]]);
            self.with_rows(block, |rows| block.solve(rows, &mut solved, control))?;
            for (&point, &entry) in block.points.iter().zip(solved.col_as_slice(0)) {
                vector[point] = entry;
            }
        }
        // Inverse variances of the size: the one wanted, less the one that chi2 gives already.
        let overlap = dot(&scaled, &vector);
        let lacking = precision - overlap;
        if overlap > 0.0 && lacking > 0.0 {
            vector
                .iter_mut()
                .for_each(|entry| *entry *= lacking.sqrt() / overlap);
            self.hold = Some(Hold {
                along: along.to_vec(),
                precision,
                vector,
            });
        }
        Ok(self)
    }

    pub(super) fn with_rows<T: Send>(
        &self,
        block: &Block,
        reader: impl FnOnce(Rows) -> T + Send,
    ) -> T {
        self.shifts.read(|shifts| {
            reader(Rows {
                shifts: shifts.view(),
                points: &block.points,
                scale: &self.scale,
            })
        })
    }

    pub fn scale(&self) -> &[f64] {
        &self.scale
    }

    /// An estimate of the largest ratio of one eigenvalue's root to another's within a block.
    pub fn dynamic_range(&self) -> f64 {
        let range = |block: &Block| match &block.factor {
            Factor::LowRank(factor) => factor.variances.first().map_or(1.0, |v| v.sqrt()),
            Factor::Dense { lower, .. } => lower
                .diagonal()
                .column_vector()
                .iter()
                .fold(1.0, |m, l| l.recip().max(m)),
        };
        self.blocks.iter().map(range).fold(1.0, f64::max)
    }

    /// `W r` for each row `r`, where `W^T W` is the inverse covariance. Row-major.
    pub fn whiten(&self, residuals: ArrayView2<f64>, control: &Control) -> Result<Vec<f64>> {
        const ROWS: usize = 64;
        let points = self.scale.len();
        require(residuals.ncols() == points, "each point needs one residual")?;
        let mut whitened = vec![0.0; residuals.len()];
        whitened
            .par_chunks_mut(ROWS * points)
            .enumerate()
            .try_for_each(|(chunk, rows)| {
                for block in &self.blocks {
                    control.check()?;
                    let mut scaled =
                        Mat::from_fn(block.points.len(), rows.len() / points, |i, k| {
                            residuals[(chunk * ROWS + k, block.points[i])]
                                / self.scale[block.points[i]]
                        });
                    self.with_rows(block, |rows| block.whiten(rows, &mut scaled, control))?;
                    for (column, row) in scaled.col_iter().zip(rows.chunks_mut(points)) {
                        column
                            .iter()
                            .zip(&block.points)
                            .for_each(|(&w, &point)| row[point] = w);
                    }
                }
                Ok(())
            })?;
        Ok(whitened)
    }
}
