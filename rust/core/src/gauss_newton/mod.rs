//! The default trainer. Each replica minimises `chi2 + |(weights - anchor) / width|^2`, where the
//! anchor is its own draw from the prior. For a linear model this samples the posterior exactly.

mod binning;
mod bounds;
mod descent;
mod layout;
mod levels;
mod mapped;
mod objective;
mod pointwise;
mod problem;
mod sheet;
#[cfg(test)]
mod tests;

pub use binning::cells;
pub use levels::Purpose;
pub use problem::{Constraints, Function, Problem, Theory};

use crate::data::Sampler;
use crate::error::require;
use crate::random::{normal, stream};
use crate::{Control, Result};
use descent::Walker;
use faer::Mat;
use levels::{Minimiser, Target};
use pulp::Arch;
use std::sync::Arc;

/// A replica is trained again if it misses a constraint by this fraction of its softness.
pub const ALLOWED_MISS: f64 = 1e-4;

/// Independent Gaussians on the weights. For a flat one, the width only sets the size of a step.
pub struct Prior {
    pub mean: Vec<f64>,
    pub width: Vec<f64>,
    pub flat: Vec<bool>,
}

impl Prior {
    fn firmness(&self, weight: usize) -> f64 {
        if self.flat[weight] { 1e-9 } else { 1.0 }
    }
}

/// Weights near every replica's minimum, and the curvature there, which all of them can use.
pub struct Start {
    weights: Vec<f64>,
    curvature: Mat<f64>,
}

/// One network to train.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub prior: &'a Prior,
    /// With none, the replica starts from its anchor.
    pub start: Option<&'a Start>,
    /// Empty, or what adds to the networks' outputs: see [`Problem::offsets`].
    pub offsets: &'a [f64],
    pub number: u64,
    /// With none, the target is the data themselves.
    pub data_seed: Option<u64>,
    /// With none, the anchor is the prior's mean.
    pub training_seed: Option<u64>,
    /// While the chi2 against the central data is above this, the replica is trained again from
    /// a new anchor. It is given, so that no replica depends on those trained with it.
    pub limit: f64,
    pub attempts: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Trained {
    pub weights: Vec<f64>,
    /// Against the replica's own data.
    pub chi2: f64,
    pub central_chi2: f64,
    /// The squared move from the anchor, in prior widths.
    pub penalty: f64,
    /// Of each constraint, in units of its softness.
    pub misses: Vec<f64>,
    pub steps: usize,
    pub converged: bool,
    pub attempts: u64,
}

impl Trained {
    /// Whether it misses a constraint, and then its chi2. Less is better.
    fn rank(&self) -> (bool, f64) {
        let met = self.misses.iter().all(|miss| miss.abs() <= ALLOWED_MISS);
        (!met, self.central_chi2)
    }
}

/// The Laplace approximation, with H the curvature of chi2 in units of the prior's widths.
#[derive(Clone, Copy, Debug)]
pub struct Occam {
    /// The effective number of parameters: the trace of `H / (1 + H)`.
    pub determined: f64,
    /// `ln det(1 + H)`
    pub log_determinant: f64,
    /// The minimum of chi2 plus the squared distance from the prior's mean, once linearised.
    pub least_loss: f64,
}

pub struct Trainer {
    minimiser: Box<dyn Minimiser>,
    sampler: Arc<Sampler>,
    weights: usize,
    /// How many offsets the data have, and how many there are in all.
    offsets: [usize; 2],
    warm_up: Option<Arc<Trainer>>,
}

impl Trainer {
    /// The problem's covariance is that of the sampler's errors. A replica that starts from its
    /// anchor is first fitted to `warm_up`, an easier problem with a nearby minimum.
    pub fn new(
        arch: Arch,
        sampler: Arc<Sampler>,
        problem: &Problem,
        purpose: Purpose,
        exact: bool,
        warm_up: Option<Arc<Trainer>>,
        control: &Control,
    ) -> Result<Self> {
        problem.check(sampler.values().len())?;
        let weights = problem.theory.weights();
        let same = warm_up
            .as_ref()
            .is_none_or(|other| other.weights == weights);
        require(same, "the warm-up has other weights")?;
        Ok(Self {
            minimiser: levels::build(arch, &sampler, problem, purpose, exact, control)?,
            sampler,
            weights,
            offsets: [problem.theory.variables(), problem.offsets()],
            warm_up,
        })
    }

    fn check(&self, prior: &Prior, weights: Option<&[f64]>) -> Result<()> {
        let given = weights.map_or(self.weights, <[f64]>::len);
        let sizes = [prior.mean.len(), prior.width.len(), prior.flat.len(), given];
        require(
            sizes == [self.weights; 4],
            "the prior does not match the networks",
        )
    }

    fn attempt(
        &self,
        task: &Task,
        values: &[f64],
        attempt: u64,
        control: &Control,
    ) -> Result<Trained> {
        let (prior, mut anchor) = (task.prior, task.prior.mean.clone());
        if let Some(seed) = task.training_seed {
            let mut draws = stream(seed, task.number, "anchor", &attempt.to_string());
            for p in (0..anchor.len()).filter(|&p| !prior.flat[p]) {
                anchor[p] += prior.width[p] * normal(&mut draws);
            }
        }
        let mut walker = Walker::new(anchor, prior, task.start.map(|start| &start.weights[..]));
        walker.borrowed = task.start.map(|start| &start.curvature);
        if let (Some(easier), None) = (&self.warm_up, task.start) {
            let values = easier.sampler.values();
            let target = Target {
                values,
                central: values,
                offsets: [&[]; 2],
            };
            easier.minimiser.train(&target, &mut walker, control)?;
        }
        let offsets = task
            .offsets
            .split_at(self.offsets[0].min(task.offsets.len()));
        let target = Target {
            values,
            central: self.sampler.values(),
            offsets: offsets.into(),
        };
        self.minimiser.train(&target, &mut walker, control)
    }

    /// The first attempt that is good enough, or else the best.
    pub fn train(&self, task: &Task, control: &Control) -> Result<Trained> {
        self.check(task.prior, task.start.map(|start| &start.weights[..]))?;
        let offsets = [0, self.offsets[1]].contains(&task.offsets.len());
        require(offsets, "the offsets do not match the nodes")?;
        let target = self.sampler.draw(task.data_seed, task.number).values;
        let mut best = self.attempt(task, &target, 0, control)?;
        for attempt in 1..task.attempts {
            if best.rank() <= (false, task.limit) {
                break;
            }
            let again = self.attempt(task, &target, attempt, control)?;
            if again.rank() < best.rank() {
                best = again;
            }
            best.attempts = attempt + 1;
        }
        Ok(best)
    }

    pub fn start(&self, prior: &Prior, weights: Vec<f64>) -> Result<Start> {
        self.check(prior, Some(&weights))?;
        let curvature = (self.minimiser).curvature(&Walker::new(weights.clone(), prior, None));
        Ok(Start { weights, curvature })
    }

    pub fn occam(&self, prior: &Prior, weights: &[f64]) -> Result<Occam> {
        self.check(prior, Some(weights))?;
        let walker = Walker::new(prior.mean.clone(), prior, Some(weights));
        Ok(self.minimiser.occam(self.sampler.values(), &walker))
    }
}
