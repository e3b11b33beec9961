//! Monte Carlo replicas of the data: eq. (9) of hep-ph/0501067.

use super::Uncertainties;
use super::shifts::row;
use super::triangular::cholesky;
use crate::error::require;
use crate::linalg::view;
use crate::random::{normal, stream};
use crate::{Control, Result};
use faer::{Col, Mat};
use ndarray::{Array2, ArrayView1};
use std::ops::Range;

pub struct Replica {
    pub values: Vec<f64>,
    /// The normalisation factor of each point, which `values` already includes.
    pub factors: Vec<f64>,
}

/// With no `normalisations` the errors all add, which is the t0 form.
pub struct Sampler {
    values: Vec<f64>,
    errors: Uncertainties,
    dense_factors: Vec<Mat<f64>>,
    /// For each point, the columns of the shifts outside which it has none.
    reach: Vec<Range<usize>>,
    /// (points, overall normalisations), as fractions
    normalisations: Array2<f64>,
    /// Of the columns of the shifts, and then of the normalisations.
    source_names: Vec<String>,
    experiment: Vec<usize>,
    experiment_names: Vec<String>,
}

impl Sampler {
    pub fn new(
        values: Vec<f64>,
        errors: Uncertainties,
        normalisations: Array2<f64>,
        source_names: Vec<String>,
        experiment: Vec<usize>,
        experiment_names: Vec<String>,
        control: &Control,
    ) -> Result<Self> {
        let lengths = [values.len(), normalisations.nrows(), experiment.len()];
        require(
            lengths == [errors.points(); 3],
            "the data's arrays differ in length",
        )?;
        require(
            source_names.len() == errors.shifts.sources + normalisations.ncols()
                && experiment
                    .iter()
                    .all(|&index| index < experiment_names.len()),
            "each source and each experiment needs a name",
        )?;
        let mut dense_factors = Vec::new();
        for block in &errors.dense {
            let mut matrix = view(block.matrix.view())?.transpose().to_owned();
            for (i, &point) in block.points.iter().enumerate() {
                matrix[(i, i)] += errors.uncorrelated[point].powi(2);
            }
            dense_factors.push(cholesky(matrix, &block.points, control)?);
        }
        let span = |row: ArrayView1<f64>| {
            let first = row.iter().position(|&shift| shift != 0.0).unwrap_or(0);
            first
                ..row
                    .iter()
                    .rposition(|&shift| shift != 0.0)
                    .map_or(0, |last| last + 1)
        };
        Ok(Self {
            reach: (errors.shifts).read(|shifts| shifts.rows().into_iter().map(span).collect()),
            values,
            errors,
            dense_factors,
            normalisations,
            source_names,
            experiment,
            experiment_names,
        })
    }

    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The errors that add: all but the overall normalisations.
    pub fn errors(&self) -> &Uncertainties {
        &self.errors
    }

    /// The index of each point's experiment.
    pub fn experiment(&self) -> &[usize] {
        &self.experiment
    }

    pub fn experiments(&self) -> usize {
        self.experiment_names.len()
    }

    /// Replica `number`, or with no seed the data themselves.
    pub fn draw(&self, seed: Option<u64>, number: u64) -> Replica {
        let [replica] = self.draw_together(seed, [number]);
        replica
    }

    /// Several replicas share one pass over the shifts. Each is the same as if drawn alone.
    pub fn draw_together<const N: usize>(
        &self,
        seed: Option<u64>,
        numbers: [u64; N],
    ) -> [Replica; N] {
        let mut replicas = numbers.map(|_| Replica {
            values: self.values.clone(),
            factors: vec![1.0; self.values.len()],
        });
        let Some(seed) = seed else { return replicas };
        let pull =
            |name: &String| numbers.map(|number| normal(&mut stream(seed, number, "source", name)));
        let pulls: Vec<[f64; N]> = self.source_names.iter().map(pull).collect();
        let (additive, scaling) = pulls.split_at(self.errors.shifts.sources);
        let noise = numbers.map(|number| self.noise(seed, number));
        // No fused operations, so that every instruction set gives the same numbers.
        self.errors.shifts.read(move |sizes| {
            crate::simd::dispatch(
                #[inline(always)]
                move || {
                    for (point, &value) in self.values.iter().enumerate() {
                        let (mut shifts, mut factors) = ([0.0; N], [1.0; N]);
                        let touched = self.reach[point].clone();
                        let row = row(sizes, point);
                        for (shift, pulls) in row[touched.clone()].iter().zip(&additive[touched]) {
                            for k in 0..N {
                                shifts[k] += shift * pulls[k];
                            }
                        }
                        for (fraction, pulls) in self.normalisations.row(point).iter().zip(scaling)
                        {
                            for k in 0..N {
                                factors[k] *= 1.0 + fraction * pulls[k];
                            }
                        }
                        for k in 0..N {
                            replicas[k].values[point] =
                                factors[k] * (value + shifts[k] + noise[k][point]);
                            replicas[k].factors[point] = factors[k];
                        }
                    }
                    replicas
                },
            )
        })
    }

    /// The part of a replica's fluctuation that no correlated source accounts for.
    fn noise(&self, seed: u64, number: u64) -> Vec<f64> {
        let names = self.experiment_names.iter();
        let mut streams: Vec<_> = names
            .map(|name| stream(seed, number, "points", name))
            .collect();
        let unit: Vec<f64> = self
            .experiment
            .iter()
            .map(|&e| normal(&mut streams[e]))
            .collect();
        let mut noise: Vec<f64> = unit
            .iter()
            .zip(&self.errors.uncorrelated)
            .map(|(r, s)| r * s)
            .collect();
        for (block, lower) in self.errors.dense.iter().zip(&self.dense_factors) {
            let mixed = lower * Col::from_fn(block.points.len(), |i| unit[block.points[i]]);
            block
                .points
                .iter()
                .zip(mixed.iter())
                .for_each(|(&point, &n)| noise[point] = n);
        }
        noise
    }
}
