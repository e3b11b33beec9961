//! Monte Carlo replicas of the data: eq. (9) of hep-ph/0501067.

use super::Uncertainties;
use super::covariance::cholesky;
use crate::Result;
use crate::error::require;
use crate::linalg::view;
use crate::random::{normal, stream};
use faer::{Col, Mat};
use ndarray::{Array1, Array2};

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
    ) -> Result<Self> {
        let lengths = [values.len(), normalisations.nrows(), experiment.len()];
        require(
            lengths == [errors.points(); 3],
            "the data's arrays differ in length",
        )?;
        require(
            source_names.len() == errors.shifts.ncols() + normalisations.ncols()
                && experiment
                    .iter()
                    .all(|&index| index < experiment_names.len()),
            "each source and each experiment needs a name",
        )?;
        let mut dense_factors = Vec::new();
        for block in &errors.dense {
            let mut matrix = view(block.matrix.view())?.to_owned();
            for (i, &point) in block.points.iter().enumerate() {
                matrix[(i, i)] += errors.uncorrelated[point].powi(2);
            }
            dense_factors.push(cholesky(matrix.as_ref(), &block.points)?);
        }
        Ok(Self {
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
        let Some(seed) = seed else {
            return Replica {
                values: self.values.clone(),
                factors: vec![1.0; self.values.len()],
            };
        };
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

        let names = self.source_names.iter();
        let mut pulls: Vec<f64> = names
            .map(|name| normal(&mut stream(seed, number, "source", name)))
            .collect();
        let normalisation_pulls = pulls.split_off(self.errors.shifts.ncols());
        let shifts = self.errors.shifts.dot(&Array1::from(pulls));
        let factors: Vec<f64> = (self.normalisations.rows().into_iter())
            .map(|row| {
                row.iter()
                    .zip(&normalisation_pulls)
                    .map(|(f, r)| 1.0 + r * f)
                    .product()
            })
            .collect();
        let values = (0..noise.len()).map(|i| factors[i] * (self.values[i] + shifts[i] + noise[i]));
        Replica {
            values: values.collect(),
            factors,
        }
    }
}
