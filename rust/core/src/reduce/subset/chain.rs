//! One run of simulated annealing over subsets.

use super::exact::Exact;
use super::gram::Quadratic;
use crate::random::Stream;
use crate::{Control, Result};
use faer::Mat;
use pulp::Simd;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_distr::Exp1;

/// An exact sweep tries this many of the candidates that look best to first order.
const PROMISING: usize = 30;
/// It also tries this many of the most extreme ones, of which the first order says nothing.
const WILD: usize = 20;
const EXTREME: usize = 100;

/// The first and last temperature, as fractions of the score.
pub type Cooling = [f64; 2];

fn temperature([hot, cold]: Cooling, progress: f64) -> f64 {
    hot * (cold / hot).powf(progress)
}

/// A subset, and the random numbers that move it.
pub struct Chain<'a> {
    pub members: Vec<usize>,
    gram: &'a Mat<f32>,
    taken: Vec<bool>,
    stream: Stream,
    /// Exponential numbers, drawn once and read from a random offset in each sweep.
    luck: Vec<f64>,
}

impl<'a> Chain<'a> {
    pub fn new(gram: &'a Mat<f32>, members: Vec<usize>, mut stream: Stream) -> Self {
        let mut taken = vec![false; gram.nrows()];
        members.iter().for_each(|&member| taken[member] = true);
        let luck = (0..taken.len() + 4096).map(|_| stream.sample(Exp1));
        Self {
            luck: luck.collect(),
            members,
            gram,
            taken,
            stream,
        }
    }

    /// The slot to refill, the first candidate to try, and the offset into `luck`.
    #[inline(always)]
    fn begin_sweep(&mut self) -> [usize; 3] {
        let candidates = self.taken.len();
        [self.members.len(), candidates, self.luck.len() - candidates]
            .map(|end| self.stream.random_range(0..end))
    }

    #[inline(always)]
    fn record(&mut self, slot: usize, leaving: usize, entering: usize) {
        self.members[slot] = entering;
        (self.taken[leaving], self.taken[entering]) = (false, true);
    }

    /// Anneals on the score to first order, where a trial costs about a nanosecond.
    #[inline(always)]
    pub fn anneal_roughly(
        &mut self,
        trials: f64,
        cooling: Cooling,
        control: &Control,
    ) -> Result<()> {
        let mut linear = Quadratic::new(self.gram, &self.members);
        let candidates = self.taken.len();
        let sweeps = (trials / candidates.max(1000) as f64) as usize;
        for sweep in 0..sweeps {
            control.check()?;
            let heat = linear.value.abs() * temperature(cooling, sweep as f64 / sweeps as f64);
            let [slot, first, offset] = self.begin_sweep();
            let leaving = self.members[slot];
            let found = {
                let (change, luck) = (linear.changes(leaving), &self.luck[offset..]);
                let accepted = |&j: &usize| change(j) < heat * luck[j] && !self.taken[j];
                (first..candidates).chain(0..first).find(accepted)
            };
            if let Some(entering) = found {
                linear.swap(leaving, entering);
                self.record(slot, leaving, entering);
            }
        }
        Ok(())
    }

    /// Anneals on the exact score until it has done `work`. Gives the best score and members met.
    pub fn anneal_exactly<S: Simd>(
        &mut self,
        mut exact: Exact<S>,
        work: f64,
        cooling: Cooling,
        control: &Control,
    ) -> Result<(f64, Vec<usize>)> {
        let gram = self.gram;
        let mut linear = Quadratic::new(gram, &self.members);
        let mut best = (exact.value, self.members.clone());
        let mut extreme: Vec<_> = (0..self.taken.len()).collect();
        extreme.sort_by(|&a, &b| gram[(b, b)].total_cmp(&gram[(a, a)]));
        extreme.truncate(EXTREME);
        let mut trials = Vec::new();
        while (exact.work as f64) < work {
            control.check()?;
            let heat = exact.value * temperature(cooling, exact.work as f64 / work);
            let [slot, _, offset] = self.begin_sweep();
            let leaving = self.members[slot];
            trials.clear();
            let free = (0..self.taken.len()).filter(|&j| !self.taken[j]);
            trials.extend(free.map({
                let change = linear.changes(leaving);
                move |j| (change(j), j)
            }));
            if trials.len() > PROMISING {
                trials.select_nth_unstable_by(PROMISING, |a, b| a.0.total_cmp(&b.0));
                trials.truncate(PROMISING);
                let wild = extreme.sample(&mut self.stream, WILD);
                trials.extend(wild.filter(|&&j| !self.taken[j]).map(|&j| (0.0, j)));
            }
            trials.shuffle(&mut self.stream);
            for &(_, entering) in &trials {
                let limit = exact.value + heat * self.luck[offset + entering];
                if exact.swap_below(&mut self.members, slot, entering, limit) {
                    linear.swap(leaving, entering);
                    self.record(slot, leaving, entering);
                    break;
                }
            }
            if exact.value < best.0 {
                best = (exact.value, self.members.clone());
            }
        }
        Ok(best)
    }
}
