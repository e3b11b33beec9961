//! Members that are linear combinations of the replicas: a good subset, with each member moved
//! along the prior's principal components.

mod covariance;
mod lbfgs;
mod loss;
mod patch;
mod positivity;
mod space;
mod spreads;

use super::score::{Balance, Score};
use super::{Search, subset};
use crate::error::require;
use crate::{Control, Result};
use faer::{Mat, MatRef};
use loss::Loss;
use positivity::{Positivity, penalty};
use pulp::Simd;
use space::Space;

/// Free members can match far more than a subset, and need more points to keep from overfitting.
const BALANCE: Balance = Balance {
    points: 4096,
    mean: 4.0,
    sigma: 500.0,
    covariance: 420.0,
};
/// The blur of the bins narrows over these rounds, while the penalty on negative values grows.
const ROUNDS: usize = 8;
const STEPS_PER_ROUND: f64 = 100.0;
/// Rounds are added, up to this many, while some member is this far below zero, in means.
const MAX_ROUNDS: usize = 16;
const DEEPEST: f32 = -1e-3;
/// The cost of a move of one sigma. It keeps members near a replica where no term looks.
const MOVE_COST: f64 = 1e-5;

fn single(matrix: MatRef<f64>) -> Mat<f32> {
    Mat::from_fn(matrix.nrows(), matrix.ncols(), |i, j| matrix[(i, j)] as f32)
}

fn optimise<S: Simd>(
    simd: S,
    [samples, guarded]: [MatRef<f64>; 2],
    search: Search,
    control: &Control,
) -> Result<Mat<f64>> {
    let coarse = Balance {
        points: 512,
        ..subset::BALANCE
    };
    let score = Score::new(simd, samples, search, coarse, control)?;
    let brief = Search {
        effort: 0.3 * search.effort,
        ..search
    };
    let start = subset::choose(simd, &score, samples, brief, control)?;
    let score = Score::new(simd, samples, search, BALANCE, control)?;
    let space = Space::new(samples, &start, control)?;
    let whole = space.patch(samples, &score.points, |p| [p.mean, p.sigma], control)?;
    let loss = Loss::new(simd, &score, &whole, search.seed, control)?;
    let mut positivity = Positivity::new(guarded, &space, control)?;
    let units = &space.units;
    let stiffness = MOVE_COST / search.size as f64;
    let steps = (search.effort * STEPS_PER_ROUND).ceil() as usize;
    let mut moves = Mat::<f64>::zeros(units.len(), search.size);
    for round in 0..MAX_ROUNDS {
        let (watched, lowest) = positivity.watch(single(moves.as_ref()).as_ref());
        if round >= ROUNDS && lowest > DEEPEST {
            break;
        }
        let progress = round as f64 / (ROUNDS - 1) as f64;
        let blur = 0.8 * 0.1f64.powf(progress.min(1.0));
        let weight = 1e-4 * 1e3f64.powf(progress);
        let total = |moves: &Mat<f64>| {
            let rounded = single(moves.as_ref());
            let (mut parts, negative) = rayon::join(
                || loss.parts(rounded.as_ref(), blur),
                || penalty(&watched, rounded.as_ref(), weight),
            );
            parts.push(negative);
            let in_sigmas = faer::ColRef::from_slice(units).as_diagonal() * moves;
            let mut value = stiffness * in_sigmas.squared_norm_l2();
            let mut slope = Mat::<f32>::zeros(moves.nrows(), moves.ncols());
            for (term, gradient) in parts {
                value += term;
                slope += gradient;
            }
            let gradient = Mat::from_fn(moves.nrows(), moves.ncols(), |k, i| {
                f64::from(slope[(k, i)]) + 2.0 * stiffness * units[k] * in_sigmas[(k, i)]
            });
            (value, gradient)
        };
        moves = lbfgs::minimise(&moves, steps, total, control)?;
    }
    let mut mixing = space.mixing(moves.as_ref(), control)?;
    positivity.enforce(&mut mixing, control)?;
    Ok(mixing)
}

/// The (members, replicas) mixing matrix, whose rows sum to one. No member is negative in a column
/// of `guarded` in which no replica is. Both tables are (replicas, points).
pub fn synthesize(
    samples: MatRef<f64>,
    guarded: MatRef<f64>,
    search: Search,
    control: &Control,
) -> Result<Mat<f64>> {
    struct Job<'a>([MatRef<'a, f64>; 2], Search, &'a Control);
    impl pulp::WithSimd for Job<'_> {
        type Output = Result<Mat<f64>>;
        fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
            optimise(simd, self.0, self.1, self.2)
        }
    }
    search.check(samples.nrows())?;
    let fits = guarded.nrows() == samples.nrows();
    require(fits, "the guarded values need one row for each replica")?;
    pulp::Arch::new().dispatch(Job([samples, guarded], search, control))
}
