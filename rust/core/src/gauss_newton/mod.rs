//! The default trainer. Each replica minimises `chi2 + |(weights - anchor) / width|^2`, where the
//! anchor is its own draw from the prior. For a linear model this samples the posterior exactly.

mod binning;
mod descent;
mod levels;
mod objective;
mod occam;
#[cfg(test)]
mod tests;

pub use occam::{Occam, occam};

use crate::data::{Covariance, Sampler};
use crate::error::require;
use crate::network::{Term, count_parameters};
use crate::random::{normal, stream};
use crate::{Control, Result};
use descent::Walker;
use levels::Minimiser;
use pulp::Arch;
use std::sync::Arc;

/// Independent Gaussians on the parameters.
pub struct Prior {
    pub mean: Vec<f64>,
    pub width: Vec<f64>,
}

/// One network to train.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub prior: &'a Prior,
    pub number: u64,
    /// With none, the target is the data themselves.
    pub data_seed: Option<u64>,
    pub training_seed: u64,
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
    pub steps: usize,
    pub converged: bool,
    pub attempts: u64,
}

pub struct Trainer {
    minimiser: Box<dyn Minimiser>,
    sampler: Arc<Sampler>,
    parameters: usize,
    warm_up: Option<Arc<Trainer>>,
}

impl Trainer {
    /// `covariance` is that of the sampler's errors. Each replica is first fitted to the central
    /// data of `warm_up`, an easier problem with the same parameters and a nearby minimum.
    pub fn new(
        arch: Arch,
        sampler: Arc<Sampler>,
        covariance: &Covariance,
        terms: &[Term],
        warm_up: Option<Arc<Trainer>>,
        control: &Control,
    ) -> Result<Self> {
        let parameters = count_parameters(terms, sampler.values().len())?;
        require(
            covariance.scale().len() == sampler.values().len()
                && warm_up
                    .as_ref()
                    .is_none_or(|other| other.parameters == parameters),
            "the parts of a trainer do not match",
        )?;
        let minimiser = levels::build(arch, &sampler, covariance, terms, parameters, control)?;
        Ok(Self {
            minimiser,
            sampler,
            parameters,
            warm_up,
        })
    }

    fn attempt(
        &self,
        task: &Task,
        target: &[f64],
        attempt: u64,
        control: &Control,
    ) -> Result<Trained> {
        let Prior { mean, width } = task.prior;
        let mut draws = stream(
            task.training_seed,
            task.number,
            "anchor",
            &attempt.to_string(),
        );
        let anchor = mean
            .iter()
            .zip(width)
            .map(|(m, w)| m + w * normal(&mut draws))
            .collect();
        let mut walker = Walker::new(anchor, width);
        if let Some(easier) = &self.warm_up {
            let values = easier.sampler.values();
            easier
                .minimiser
                .train(values, values, &mut walker, control)?;
        }
        self.minimiser
            .train(target, self.sampler.values(), &mut walker, control)
    }

    /// The first attempt that is good enough, or else the best.
    pub fn train(&self, task: &Task, control: &Control) -> Result<Trained> {
        let sizes = [task.prior.mean.len(), task.prior.width.len()];
        require(
            sizes == [self.parameters; 2],
            "the prior does not match the networks",
        )?;
        let target = self.sampler.draw(task.data_seed, task.number).values;
        let mut best = self.attempt(task, &target, 0, control)?;
        for attempt in 1..task.attempts {
            if best.central_chi2 <= task.limit {
                break;
            }
            let again = self.attempt(task, &target, attempt, control)?;
            if again.central_chi2 < best.central_chi2 {
                best = again;
            }
            best.attempts = attempt + 1;
        }
        Ok(best)
    }
}
