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
const PRODUCT_SIGMA_WEIGHT: f64 = 240.0;
const PRODUCT_COVARIANCE_WEIGHT: f64 = 15.0;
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

#[cfg(test)]
mod tests {
    use super::super::{BALANCE, space::Space};
    use super::*;
    use crate::random::normal;
    use crate::reduce::{Objective, Search};
    use crate::simd::instruction_sets;

    /// Gives the loss, having checked its gradient against a central difference.
    struct Check(Objective);

    impl pulp::WithSimd for Check {
        type Output = Result<f64>;
        fn with_simd<S: Simd>(self, simd: S) -> Result<f64> {
            let (control, mut draws) = (&Control::default(), stream(1, 0, "test", ""));
            let samples = Mat::from_fn(40, 20, |_, _| (0.4 * normal(&mut draws)).exp());
            let search = Search {
                size: 9,
                objective: self.0,
                effort: 1.0,
                seed: 1,
            };
            let score = Score::new(simd, samples.as_ref(), search, BALANCE, control)?;
            let space = Space::new(samples.as_ref(), &Vec::from_iter(0..9), control)?;
            let whole = space.patch(
                samples.as_ref(),
                &score.points,
                |p| [p.mean, p.sigma],
                control,
            )?;
            let loss = Loss::new(simd, &score, &whole, 1, control)?;
            let step = Mat::from_fn(space.units.len(), 9, |_, _| {
                1e-3 * normal(&mut draws) as f32
            });
            let [down, middle, up] =
                [-1.0, 0.0, 1.0].map(|f| loss.parts((&step * faer::Scale(f)).as_ref(), 1.0));
            for (part, (_, gradient)) in middle.iter().enumerate() {
                let expected = f64::from(
                    (gradient.transpose() * &step)
                        .diagonal()
                        .column_vector()
                        .sum(),
                );
                let found = (up[part].0 - down[part].0) / 2.0;
                assert!(
                    (found / expected - 1.0).abs() < 0.02,
                    "{found} is not {expected}"
                );
            }
            Ok(middle.iter().map(|(term, _)| term).sum())
        }
    }

    #[test]
    fn every_instruction_set_gives_one_loss_and_its_true_gradient() -> Result<()> {
        for objective in [Objective::Sigma, Objective::Erf { flavours: 2 }] {
            let portable = pulp::Arch::Scalar.dispatch(Check(objective))?;
            for set in instruction_sets() {
                assert!((set.dispatch(Check(objective))? / portable - 1.0).abs() < 1e-3);
            }
        }
        Ok(())
    }
}
