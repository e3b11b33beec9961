//! Specialised minimal sets (arXiv:1602.00005): directions chosen for given observables.

use super::standard::{some_varying_points, unit_deviations};
use crate::blocked::add_product;
use crate::error::require;
use crate::{Control, Error, Result};
use faer::{Col, Mat, MatRef, Scale};

/// Points count towards a direction if their correlation is above this fraction of the largest.
const THRESHOLD: f64 = 0.9;
/// A row whose remainder is shorter than this holds only rounding.
const EXHAUSTED: f64 = 1e-7;
const POWER_STEPS: usize = 30;
/// Lengths in this ratio differ only by rounding.
const TIE: f64 = 1.0 - 1e-9;

/// The leading direction of the points that correlate most with `missing`, if any do.
fn next_direction(rest: MatRef<f64>, missing: &Col<f64>) -> Option<Col<f64>> {
    let overlaps = rest * missing;
    let mut squares = vec![0.0; rest.nrows()];
    for column in rest.col_iter() {
        for (sum, value) in squares.iter_mut().zip(column.iter()) {
            *sum += value * value;
        }
    }
    let correlations: Vec<f64> = (overlaps.iter().zip(squares))
        .map(|(overlap, square)| match square.sqrt() {
            length if length > EXHAUSTED => overlap.abs() / length,
            _ => 0.0,
        })
        .collect();
    let largest = correlations.iter().copied().fold(0.0, f64::max);
    if largest <= 1e-3 * missing.norm_l2() {
        return None;
    }
    let chosen: Vec<_> = (0..rest.nrows())
        .filter(|&i| correlations[i] >= THRESHOLD * largest)
        .collect();
    let rows = Mat::from_fn(chosen.len(), rest.ncols(), |i, j| rest[(chosen[i], j)]);
    Some(leading_direction(rows.as_ref(), missing.clone()))
}

fn leading_direction(rows: MatRef<f64>, mut direction: Col<f64>) -> Col<f64> {
    for _ in 0..POWER_STEPS {
        direction = rows.transpose() * (rows * &direction);
        direction *= Scale(direction.norm_l2().recip());
    }
    direction
}

/// The observable that misses most, if any misses more than `allowed`. At first all miss alike,
/// and the one that has most in common with the rest goes first, so their order does not matter.
fn worst_observable(missing: MatRef<f64>, allowed: f64) -> Option<usize> {
    let lengths: Vec<f64> = missing.row_iter().map(|row| row.norm_l2()).collect();
    let longest = lengths.iter().copied().fold(0.0, f64::max);
    let tied = (0..lengths.len()).filter(|&i| longest > allowed && lengths[i] > longest * TIE);
    let start = Col::from_fn(missing.ncols(), |replica| (replica as f64).sin());
    let shared = missing * leading_direction(missing, start);
    tied.max_by(|&a, &b| shared[a].abs().total_cmp(&shared[b].abs()))
}

fn project_out(rows: &mut Mat<f64>, direction: &Col<f64>) {
    let along = -(&*rows * direction);
    add_product(
        rows.as_mut(),
        along.as_mat(),
        direction.as_mat().transpose(),
    );
}

/// Orthonormal directions, (replicas, vectors), that give each observable's sigma within
/// `tolerance` if it is linear in the samples. `observables` is (replicas, observables).
pub fn smpdf(
    samples: MatRef<f64>,
    observables: MatRef<f64>,
    tolerance: f64,
    control: &Control,
) -> Result<Mat<f64>> {
    let replicas = samples.nrows();
    let fits = observables.nrows() == replicas;
    require(fits, "the observables need one row for each replica")?;
    let mut rest = unit_deviations(samples, &some_varying_points(samples, control)?, control)?;
    let varying = some_varying_points(observables, control)?;
    let mut missing = unit_deviations(observables, &varying, control)?;
    let allowed = (tolerance * (2.0 - tolerance)).sqrt();
    let mut directions: Vec<Col<f64>> = Vec::new();
    while let Some(worst) = worst_observable(missing.as_ref(), allowed) {
        control.check()?;
        let direction = next_direction(rest.as_ref(), &missing.row(worst).transpose().to_owned())
            .filter(|_| directions.len() + 1 < replicas)
            .ok_or_else(|| {
                Error::Argument(format!(
                    "observable {} is too far from linear in the sampled points for any \
                     eigenvectors to give its uncertainty within the tolerance. Loosen the \
                     tolerance, widen the region, or keep replicas.",
                    varying[worst].column
                ))
            })?;
        project_out(&mut rest, &direction);
        project_out(&mut missing, &direction);
        directions.push(direction);
    }
    Ok(Mat::from_fn(replicas, directions.len(), |i, j| {
        directions[j][i]
    }))
}
