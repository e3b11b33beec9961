//! Picks the replicas that score best, by simulated annealing.

mod chain;
mod exact;
mod gram;

use super::Search;
use super::score::{Balance, Objective, Rows, Score, standardise};
use crate::error::require;
use crate::random::stream;
use crate::{Control, Result, vectorized};
use chain::{Chain, Cooling};
use exact::Exact;
use faer::{Mat, MatRef};
use gram::{covariance_gram, full_gram};
use pulp::Simd;
use rand::seq::index;
use rayon::prelude::*;

/// The search looks at a random choice of this many candidates, or twice the size if more.
const CANDIDATES: usize = 4000;
pub(super) const BALANCE: Balance = Balance {
    points: 2048,
    mean: 1.0,
    sigma: 4.0,
    covariance: 3.5,
};

/// A stretch of exact annealing: the `rest` of [`Exact::new`], the work and the temperatures.
type Stage = (f64, f64, Cooling);

const ROUGH_TRIALS: f64 = 1e8;
const ROUGH_COOLING: Cooling = [0.03, 0.004];
const WARM: f64 = 0.006;
const SCOUT: Stage = (1e-3, 3e5, [0.02, WARM]);
const RETURN: [Stage; 2] = [(1e-2, 1e5, [WARM; 2]), (1e-1, 1e5, [WARM; 2])];
const FINISH: Stage = (1.0, 1.4e6, [WARM, 0.001]);

struct Annealer<'a, S> {
    simd: S,
    score: &'a Score,
    rows: Rows,
    covariance: Option<Mat<f32>>,
    gram: Mat<f32>,
    search: Search,
    control: &'a Control,
}

impl<S: Simd> Annealer<'_, S> {
    /// The best end of several chains, which start from `start` or else at random.
    fn best_of(
        &self,
        chains: u64,
        start: Option<&[usize]>,
        rough_trials: f64,
        stages: &[Stage],
    ) -> Result<Vec<usize>> {
        let Search { size, effort, .. } = self.search;
        let run_chain = |number| {
            let purpose = start.map_or("annealing", |_| "further annealing");
            let mut stream = stream(self.search.seed, number, purpose, "");
            let random = index::sample(&mut stream, self.rows.count(), size).into_vec();
            let mut chain = Chain::new(&self.gram, start.map_or(random, Vec::from), stream);
            vectorized!(self.simd, {
                chain.anneal_roughly(effort * rough_trials, ROUGH_COOLING, self.control)
            })?;
            let mut best = (0.0, Vec::new());
            for &(rest, work, cooling) in stages {
                let (rows, covariance) = (&self.rows, self.covariance.as_ref());
                let exact = Exact::new(
                    self.simd,
                    self.score,
                    rows,
                    covariance,
                    &chain.members,
                    rest,
                );
                best = chain.anneal_exactly(exact, effort * work, cooling, self.control)?;
            }
            Ok(best)
        };
        let ends = (0..chains).into_par_iter().map(run_chain);
        let mut ends: Vec<_> = ends.collect::<Result<_>>()?;
        ends.sort_by(|a, b| a.0.total_cmp(&b.0));
        Ok(ends.swap_remove(0).1)
    }

    fn run(&self) -> Result<Vec<usize>> {
        match self.search.objective {
            Objective::Sigma => self.best_of(2, None, ROUGH_TRIALS, &[FINISH]),
            // The error function rewards the right few outliers, which the first order forbids
            // and which its stiff terms keep from being swapped. So scouts choose them first, on
            // sigma and the kurtosis nearly alone, and the other terms return by degrees.
            Objective::Erf { .. } => {
                let scouted = self.best_of(6, None, 0.0, &[SCOUT])?;
                self.best_of(2, Some(&scouted), 0.0, &[RETURN[0], RETURN[1], FINISH])
            }
        }
    }
}

/// The rows of `candidates` that score best, in rising order.
pub(super) fn choose<S: Simd>(
    simd: S,
    score: &Score,
    candidates: MatRef<f64>,
    search: Search,
    control: &Control,
) -> Result<Vec<usize>> {
    let size = search.size;
    if size == candidates.nrows() {
        return Ok((0..size).collect());
    }
    let count = CANDIDATES.max(2 * size).min(candidates.nrows());
    let mut draws = stream(search.seed, 0, "candidates", "");
    let numbers = index::sample(&mut draws, candidates.nrows(), count).into_vec();
    let rows = standardise(candidates, &numbers, &score.points);
    let covariance = covariance_gram(score, &rows, size, control)?;
    let annealer = Annealer {
        gram: full_gram(score, &rows, covariance.as_ref(), size, control)?,
        simd,
        score,
        rows,
        covariance,
        search,
        control,
    };
    let mut chosen: Vec<_> = annealer.run()?.iter().map(|&row| numbers[row]).collect();
    chosen.sort_unstable();
    Ok(chosen)
}

/// Distinct rows of `candidates` that resemble `prior`. Both are (replicas, points).
pub fn compress(
    prior: MatRef<f64>,
    candidates: MatRef<f64>,
    search: Search,
    control: &Control,
) -> Result<Vec<usize>> {
    struct Job<'a>([MatRef<'a, f64>; 2], Search, &'a Control);
    impl pulp::WithSimd for Job<'_> {
        type Output = Result<Vec<usize>>;
        fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
            let Self([prior, candidates], search, control) = self;
            let score = Score::new(simd, prior, search, BALANCE, control)?;
            choose(simd, &score, candidates, search, control)
        }
    }
    search.check(candidates.nrows())?;
    let fits = candidates.ncols() == prior.ncols() && candidates.is_all_finite();
    require(fits, "the candidates need a finite value at each point")?;
    pulp::Arch::new().dispatch(Job([prior, candidates], search, control))
}
