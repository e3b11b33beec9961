//! The exact score of a subset that changes by one member at a time.

use super::gram::Quadratic;
use crate::reduce::score::{ESTIMATORS, MOMENTS, Pairs, Rows, Run, Score, moments, powers};
use crate::vectorized;
use faer::Mat;
use pulp::Simd;

pub struct Exact<'a, S> {
    simd: S,
    score: &'a Score,
    candidates: &'a Rows,
    covariance: Option<Quadratic<'a>>,
    /// The factor on each estimator's term. Those for pairs of points go with the first.
    emphasis: [f64; ESTIMATORS],
    sums: Rows,
    trial_sums: Rows,
    /// The part of the value that comes from the bins.
    bins: f64,
    pub value: f64,
    /// How many members have been read at every point, which measures the time spent.
    pub work: usize,
}

impl<'a, S: Simd> Exact<'a, S> {
    /// All terms but those of sigma and the kurtosis count with the factor `rest`.
    pub fn new(
        simd: S,
        score: &'a Score,
        candidates: &'a Rows,
        covariance: Option<&'a Mat<f32>>,
        members: &[usize],
        rest: f64,
    ) -> Self {
        let mut emphasis = [rest; ESTIMATORS];
        (emphasis[1], emphasis[3]) = (1.0, 1.0);
        let sums = Rows::zeros(MOMENTS, candidates.width);
        let covariance = covariance.map(|gram| Quadratic::new(gram, members));
        let start = covariance.as_ref().map_or(0.0, |term| term.value);
        let mut exact = Self {
            simd,
            score,
            candidates,
            covariance,
            emphasis,
            trial_sums: sums.clone(),
            sums,
            bins: 0.0,
            value: f64::INFINITY,
            work: 0,
        };
        exact.adopt_below(members, start, f64::INFINITY);
        exact
    }

    /// The terms of the four moments after a swap, from the running sums.
    fn moments_after(&self, leaving: usize, entering: usize, size: usize) -> f64 {
        let simd = self.simd;
        vectorized!(simd, {
            let mut totals = [Run::zero(simd); MOMENTS];
            for point in self.candidates.runs::<S>() {
                let lost = powers(self.candidates.load(simd, leaving, point));
                let mut sums = powers(self.candidates.load(simd, entering, point));
                for k in 0..MOMENTS {
                    sums[k] = sums[k] - lost[k] + self.sums.load(simd, k, point);
                }
                let found = moments(sums, size as f64);
                for k in 0..MOMENTS {
                    let [error, weighted] = self.score.pointwise.error(simd, k, point, found[k]);
                    totals[k] = error.mul_add(weighted, totals[k]);
                }
            }
            let mut total = Run::zero(simd);
            for k in 0..MOMENTS {
                total = totals[k].scale_add(self.emphasis[k] as f32, total);
            }
            total.sum().into()
        })
    }

    /// Scores the members in full, and moves to them if they score below `limit`.
    fn adopt_below(&mut self, members: &[usize], covariance: f64, limit: f64) -> bool {
        self.work += members.len();
        let (score, rows) = (self.score, self.candidates);
        let terms = (score.pointwise).terms(self.simd, rows, members, &mut self.trial_sums);
        let terms: [f64; ESTIMATORS] = std::array::from_fn(|k| terms[k] * self.emphasis[k]);
        let mut value = self.emphasis[0] * covariance + terms.iter().sum::<f64>();
        if let (Pairs::Trace(trace), true) = (&score.pairs, value < limit) {
            self.work += members.len();
            value += self.emphasis[0] * trace.term(rows, members);
        }
        if value < limit {
            std::mem::swap(&mut self.sums, &mut self.trial_sums);
            (self.value, self.bins) = (value, terms[MOMENTS..].iter().sum());
        }
        value < limit
    }

    /// Puts `entering` in `slot` if the score then lies below `limit`.
    pub fn swap_below(
        &mut self,
        members: &mut [usize],
        slot: usize,
        entering: usize,
        limit: f64,
    ) -> bool {
        let leaving = members[slot];
        let covariance = (self.covariance.as_ref())
            .map_or(0.0, |term| term.value + term.changes(leaving)(entering));
        // The bins need all members, and one swap changes them little: most trials end here.
        self.work += 4;
        let moments = self.moments_after(leaving, entering, members.len());
        if self.emphasis[0] * covariance + moments + self.bins >= limit {
            return false;
        }
        members[slot] = entering;
        let adopted = self.adopt_below(members, covariance, limit);
        match (adopted, &mut self.covariance) {
            (false, _) => members[slot] = leaving,
            (true, Some(term)) => term.swap(leaving, entering),
            (true, None) => {}
        }
        adopted
    }
}
