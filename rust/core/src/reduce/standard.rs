//! Replicas in units of their own spread.

use crate::error::require;
use crate::{Control, Result};
use faer::{Mat, MatRef};
use rayon::prelude::*;

/// A spread below this fraction of the value is rounding, and the point counts as constant.
const CONSTANT: f64 = 1e-12;
/// Columns are handled in groups, since the samples lie row by row in memory.
const GROUP: usize = 64;

/// One point at which the replicas differ.
#[derive(Clone, Copy)]
pub struct Point {
    pub column: usize,
    pub mean: f64,
    pub sigma: f64,
    pub lowest: f64,
}

fn describe(samples: MatRef<f64>, first: usize) -> Result<Vec<Point>> {
    let count = samples.nrows() as f64;
    let group = samples.subcols(first, GROUP.min(samples.ncols() - first));
    let group = group.to_owned();
    let mut points = Vec::new();
    for offset in 0..group.ncols() {
        let values = group.col_as_slice(offset);
        let mean = values.iter().sum::<f64>() / count;
        let (lowest, highest) =
            (values.iter()).fold((mean, mean), |(a, b), &v| (v.min(a), v.max(b)));
        let range = highest - lowest;
        let finite = mean.is_finite() && range.is_finite();
        require(finite, "the samples hold numbers that are not finite")?;
        // Dividing by the range first keeps the squares of tiny and huge values in range.
        let squares: f64 = values.iter().map(|v| ((v - mean) / range).powi(2)).sum();
        let sigma = range * (squares / (count - 1.0)).sqrt();
        if sigma.is_normal() && sigma > CONSTANT * mean.abs() {
            points.push(Point {
                column: first + offset,
                mean,
                sigma,
                lowest,
            });
        }
    }
    Ok(points)
}

/// The points at which the replicas differ, in order. There may be none.
pub fn varying_points(samples: MatRef<f64>, control: &Control) -> Result<Vec<Point>> {
    require(samples.nrows() > 1, "at least 2 replicas are needed")?;
    let groups = (0..samples.ncols()).into_par_iter().step_by(GROUP);
    let groups = groups.map(|first| control.check().and_then(|()| describe(samples, first)));
    Ok(groups.collect::<Result<Vec<_>>>()?.concat())
}

/// As [`varying_points`], for work that makes no sense without any.
pub fn some_varying_points(samples: MatRef<f64>, control: &Control) -> Result<Vec<Point>> {
    let points = varying_points(samples, control)?;
    require(!points.is_empty(), "the replicas are equal at every point")?;
    Ok(points)
}

/// The deviations from the mean at `points`, as (points, replicas), with rows of length one.
pub fn unit_deviations(
    samples: MatRef<f64>,
    points: &[Point],
    control: &Control,
) -> Result<Mat<f64>> {
    let root = (samples.nrows() as f64 - 1.0).sqrt();
    let mut deviations = Mat::with_capacity(points.len(), samples.nrows());
    for replica in 0..samples.nrows() {
        control.check()?;
        deviations.resize_with(points.len(), replica + 1, |i, _| {
            let point = points[i];
            (samples[(replica, point.column)] - point.mean) / (point.sigma * root)
        });
    }
    Ok(deviations)
}
