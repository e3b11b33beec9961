//! The smoothed score of the members, as a function of their moves.

use super::covariance::{Covariance, Products};
use super::patch::Patch;
use super::spreads::Spreads;
use crate::random::stream;
use crate::reduce::score::{Pairs, Pointwise, Rows, Score, Trace};
use crate::{Control, Result, vectorized};
use faer::{Mat, MatRef};
use pulp::Simd;
use rayon::prelude::*;

/// Points are handled in blocks of this many, which fit the cache.
const BLOCK: usize = 256;
/// Products of two values count as well, unless the objective is the error function.
const PRODUCT_SIGMA_WEIGHT: f64 = 10.0;
const PRODUCT_COVARIANCE_WEIGHT: f64 = 3.5;
const PRODUCT_GROUPS: usize = 64;

/// What is asked of the values of one patch.
enum Demand<'a> {
    Points(Pointwise, Option<(Spreads, Vec<Products>)>),
    Covariance(Covariance),
    Trace(&'a Trace),
}

pub struct Loss<'a, S> {
    simd: S,
    parts: Vec<(Patch, Demand<'a>)>,
}

/// The term for the covariance of all pairs of points. Between principal components that matrix
/// has the same squared errors, and is small.
fn covariance_part<'a>(whole: &Patch, weight: f64, prior: &Rows) -> Result<(Patch, Demand<'a>)> {
    let axes = whole.loadings.matrix().transpose().qr().compute_thin_Q();
    let project = |rows: &Rows| {
        let values = rows.matrix() * &axes;
        Rows::from_fn(rows.count(), axes.ncols(), |i, k| values[(i, k)].into())
    };
    let prior = project(prior);
    let scale = faer::Scale(1.0 / (prior.count() - 1) as f32);
    let covariance = Covariance {
        target: prior.matrix().transpose() * prior.matrix() * scale,
        weight: weight as f32,
    };
    let patch = Patch {
        start: project(&whole.start),
        loadings: project(&whole.loadings),
    };
    Ok((patch, Demand::Covariance(covariance)))
}

impl<'a, S: Simd> Loss<'a, S> {
    pub fn new(
        simd: S,
        score: &'a Score,
        whole: &Patch,
        seed: u64,
        control: &Control,
    ) -> Result<Self> {
        let (prior, points) = (&score.prior, score.points.len());
        let blocks = points.div_ceil(BLOCK);
        let groups = PRODUCT_GROUPS.div_ceil(blocks);
        let block = |number: usize| {
            control.check()?;
            let range = number * points / blocks..(number + 1) * points / blocks;
            let products = matches!(score.pairs, Pairs::Covariance(_)).then(|| {
                let (prior, points) = (prior.columns(range.clone()), &score.points[range.clone()]);
                let mut stream = stream(seed, number as u64, "products", "");
                let weight = PRODUCT_COVARIANCE_WEIGHT / (groups * blocks) as f64;
                let groups =
                    (0..groups).map(|_| Products::new(&prior, points, weight, &mut stream));
                let spreads = Spreads::new(&prior, points, PRODUCT_SIGMA_WEIGHT / blocks as f64);
                (spreads, groups.collect())
            });
            let demand = Demand::Points(score.pointwise.part(range.clone()), products);
            Ok((whole.select(range), demand))
        };
        let parts = (0..blocks).into_par_iter().map(block);
        let mut parts: Vec<_> = parts.collect::<Result<_>>()?;
        parts.push(match &score.pairs {
            Pairs::Covariance(weight) => covariance_part(whole, *weight, prior)?,
            Pairs::Trace(trace) => (
                whole.select(trace.probes.iter().copied()),
                Demand::Trace(trace),
            ),
        });
        Ok(Self { simd, parts })
    }

    /// The value and the gradient of each part of the score.
    pub fn parts(&self, moves: MatRef<f32>, blur: f64) -> Vec<(f64, Mat<f32>)> {
        let parts = self.parts.par_iter().map(|(patch, demand)| {
            let values = patch.values(moves);
            let mut slopes = Rows::zeros(values.count(), values.width);
            let mut term;
            match demand {
                Demand::Points(pointwise, products) => {
                    term = pointwise.smooth(self.simd, &values, blur, &mut slopes);
                    if let Some((spreads, groups)) = products {
                        vectorized!(self.simd, {
                            term += spreads.smooth(&values, &mut slopes);
                            for group in groups {
                                term += group.smooth(&values, &mut slopes);
                            }
                        });
                    }
                }
                Demand::Covariance(covariance) => (term, slopes) = covariance.smooth(values),
                Demand::Trace(trace) => term = trace.smooth(&values, &mut slopes),
            }
            (term, patch.pull_back(&slopes))
        });
        parts.collect()
    }
}
