//! How far a set of members is from the prior, whose mean is 0 and sigma 1 at every point.

mod estimators;
mod pointwise;
mod trace;

pub use estimators::{ESTIMATORS, MOMENTS, Rows, Run, moments, powers};
pub use pointwise::Pointwise;
pub use trace::Trace;

use super::Search;
use super::standard::{Point, some_varying_points};
use crate::error::require;
use crate::random::stream;
use crate::{Control, Result};
use faer::MatRef;
use pulp::Simd;
use rand::seq::{SliceRandom, index};
use rayon::prelude::*;

#[derive(Clone, Copy)]
pub enum Objective {
    /// Errors in units of sigma, and the covariance of all pairs of points.
    Sigma,
    /// pycompressor's error function, for points in the order (flavours, x).
    Erf { flavours: usize },
}

/// How a search sets up the default objective.
#[derive(Clone, Copy)]
pub struct Balance {
    /// The score looks at a random choice of this many points, if there are more.
    pub points: usize,
    /// Weights of mean squared errors, beside the fixed ones of the shape and the bins.
    pub mean: f32,
    pub sigma: f32,
    pub covariance: f64,
}

const SHAPE_WEIGHT: f32 = 0.6;
const BIN_WEIGHT: f32 = 0.08;
/// The error function cannot leave points out.
const ERF_POINTS: usize = 8192;
/// The error function divides each term by this quantile of it over this many random subsets.
const ERF_QUANTILE: f64 = 0.84;
const ERF_DRAWS: usize = 1000;

/// What the score asks of pairs of points.
pub enum Pairs {
    /// The weight of the sum of squared errors of the covariance matrix.
    Covariance(f64),
    Trace(Trace),
}

pub struct Score {
    pub points: Vec<Point>,
    /// The prior at those points.
    pub prior: Rows,
    pub pointwise: Pointwise,
    pub pairs: Pairs,
}

/// The given rows of `samples` in the prior's units.
pub fn standardise(samples: MatRef<f64>, rows: &[usize], points: &[Point]) -> Rows {
    Rows::from_fn(rows.len(), points.len(), |row, i| {
        (samples[(rows[row], points[i].column)] - points[i].mean) / points[i].sigma
    })
}

impl Score {
    pub fn new<S: Simd>(
        simd: S,
        samples: MatRef<f64>,
        search: Search,
        balance: Balance,
        control: &Control,
    ) -> Result<Self> {
        let mut points = some_varying_points(samples, control)?;
        if let Objective::Erf { flavours } = search.objective {
            let fits = flavours > 0 && samples.ncols().is_multiple_of(flavours);
            require(fits, "the points are not a table of flavours by x")?;
            let message = format!("objective 'erf' takes at most {ERF_POINTS} points");
            require(samples.ncols() <= ERF_POINTS, &message)?;
        } else {
            points.shuffle(&mut stream(search.seed, 0, "score points", ""));
            points.truncate(balance.points);
        }
        let everyone: Vec<_> = (0..samples.nrows()).collect();
        let prior = standardise(samples, &everyone, &points);
        control.check()?;
        let mut pointwise = Pointwise::new(simd, &prior);
        let pairs = match search.objective {
            Objective::Sigma => {
                weigh_in_sigmas(&mut pointwise, &prior, points.len(), balance, control)?;
                Pairs::Covariance(balance.covariance / (points.len() as f64).powi(2))
            }
            Objective::Erf { flavours } => {
                let mut trace = Trace::new(&prior, &points, flavours, samples.ncols())?;
                weigh_relatively(&mut pointwise, &points);
                normalise(simd, &mut pointwise, &mut trace, &prior, search, control)?;
                Pairs::Trace(trace)
            }
        };
        Ok(Self {
            points,
            prior,
            pointwise,
            pairs,
        })
    }
}

/// The mean and sigma count in sigmas. The other errors are divided by their scatter among random
/// subsets, at least a Gaussian's, so that a few points with heavy tails cannot take over.
fn weigh_in_sigmas(
    pointwise: &mut Pointwise,
    prior: &Rows,
    points: usize,
    balance: Balance,
    control: &Control,
) -> Result<()> {
    let mut scatter = vec![[0.0; ESTIMATORS]; points];
    for replica in 0..prior.count() {
        control.check()?;
        for (point, (sums, &z)) in scatter.iter_mut().zip(prior.row(replica)).enumerate() {
            for (sum, pull) in sums
                .iter_mut()
                .zip(pointwise.pulls(z, point, prior.count()))
            {
                *sum += pull * pull / prior.count() as f32;
            }
        }
    }
    for (point, scatter) in scatter.iter().enumerate() {
        for k in 0..ESTIMATORS {
            let weight = match k {
                0 => balance.mean,
                1 => balance.sigma,
                2 => SHAPE_WEIGHT / scatter[k].max(6.0),
                3 => SHAPE_WEIGHT / scatter[k].max(24.0),
                _ => BIN_WEIGHT / scatter[k].max(0.02),
            };
            pointwise.weights.row_mut(k)[point] = weight / points as f32;
        }
    }
    Ok(())
}

/// Each error is relative to the prior's value, and left out where that is zero.
fn weigh_relatively(pointwise: &mut Pointwise, points: &[Point]) {
    let weights = Rows::from_fn(ESTIMATORS, points.len(), |k, i| {
        let target = match k {
            0 => points[i].mean / points[i].sigma,
            _ => pointwise.targets.row(k)[i].into(),
        };
        if target.abs() > 1e-6 {
            target.powi(-2)
        } else {
            0.0
        }
    });
    pointwise.weights = weights;
}

/// Makes the score the mean of six terms, each about 1 for an unlucky random subset.
fn normalise<S: Simd>(
    simd: S,
    pointwise: &mut Pointwise,
    trace: &mut Trace,
    prior: &Rows,
    search: Search,
    control: &Control,
) -> Result<()> {
    let draw = |number: usize| {
        control.check()?;
        let mut stream = stream(search.seed, number as u64, "random subset", "");
        let size = search.size.min(prior.count() - 1).max(2);
        let members = index::sample(&mut stream, prior.count(), size).into_vec();
        let mut sums = Rows::zeros(MOMENTS, prior.width);
        let [mean, sigma, skewness, kurtosis, bins @ ..] =
            pointwise.terms(simd, prior, &members, &mut sums);
        let (bins, pairs) = (bins.iter().sum(), trace.term(prior, &members));
        Ok([mean, sigma, skewness, kurtosis, bins, pairs])
    };
    let draws = (0..ERF_DRAWS).into_par_iter().map(draw);
    let mut draws: Vec<[f64; 6]> = draws.collect::<Result<_>>()?;
    let factors: [f64; 6] = std::array::from_fn(|term| {
        draws.sort_by(|a, b| a[term].total_cmp(&b[term]));
        1.0 / (6.0 * draws[(ERF_QUANTILE * ERF_DRAWS as f64) as usize][term].max(1e-12))
    });
    for k in 0..ESTIMATORS {
        for weight in pointwise.weights.row_mut(k) {
            *weight *= factors[k.min(MOMENTS)] as f32;
        }
    }
    trace.weight = factors[5];
    Ok(())
}
