//! The training of hep-ph/0501067: two epochs of on-line back-propagation, then a genetic algorithm.

mod backpropagation;
mod breeding;
mod deck;
mod population;
#[cfg(test)]
mod tests;

pub use breeding::Breeding;

use crate::data::{Covariance, Metric, Sampler};
use crate::error::require;
use crate::network::{Term, count_parameters};
use crate::random::{Stream, stream};
use crate::simd::Wide;
use crate::{Control, Result};
use pulp::{Arch, Simd, WithSimd};
use rand::RngExt;
use rayon::prelude::*;

/// One epoch of back-propagation.
pub struct Epoch {
    /// The learning rate of each point, with the weight that its error function gives it.
    pub rates: Vec<f64>,
    /// The cycles after which the weights are recorded. The last ends the epoch.
    pub marks: Vec<u64>,
}

pub struct Schedule {
    pub epochs: Vec<Epoch>,
    pub momentum: f64,
    /// Cycles between new decks of points.
    pub weight_interval: u64,
    pub dynamic_weights: bool,
    /// As [`Epoch::marks`], in generations.
    pub generation_marks: Vec<u64>,
    pub breeding: Breeding,
    /// Whether the genetic epoch rescales the covariance by the replica's normalisation, eq. (14).
    pub rescale: bool,
}

/// The terms and the covariance may go on past the sampler's points. Those are artificial points
/// with the value zero, the same in every replica.
pub struct Problem<'a> {
    pub sampler: &'a Sampler,
    pub terms: &'a [Term],
    /// Without the overall normalisations.
    pub covariance: &'a Covariance,
    /// The same, of each experiment alone.
    pub experiments: &'a [&'a Covariance],
    /// Back-propagation works in this unit of the values.
    pub unit: f64,
    /// Each weight starts within 1 of this.
    pub origin: &'a [f64],
}

#[derive(Clone, Debug, PartialEq)]
pub struct Trained {
    pub number: u64,
    pub weights: Vec<f32>,
    /// What the genetic epoch minimises, not divided by the number of points.
    pub chi2: f64,
    /// The weights at each mark, one after the other.
    pub history: Vec<f32>,
}

/// A replica in training.
struct Learner {
    trained: Trained,
    values: Vec<f64>,
    factors: Vec<f64>,
    stream: Stream,
}

impl Learner {
    fn new(problem: &Problem, number: u64, (data_seed, training_seed): (Option<u64>, u64)) -> Self {
        let mut replica = problem.sampler.draw(data_seed, number);
        replica.values.resize(problem.covariance.scale().len(), 0.0);
        replica.factors.resize(replica.values.len(), 1.0);
        let mut stream = stream(training_seed, number, "genetic", "");
        let weights = problem
            .origin
            .iter()
            .map(|w| (w + stream.random_range(-1.0..1.0)) as f32)
            .collect();
        let trained = Trained {
            number,
            weights,
            chi2: f64::NAN,
            history: Vec::new(),
        };
        Self {
            trained,
            values: replica.values,
            factors: replica.factors,
            stream,
        }
    }
}

pub struct Job<'a> {
    pub problem: Problem<'a>,
    pub schedule: &'a Schedule,
    pub numbers: &'a [u64],
    /// Of the data, if they fluctuate, and of the training.
    pub seeds: (Option<u64>, u64),
    /// Gets each replica as it is finished.
    pub finish: &'a (dyn Fn(Trained) + Sync),
    pub control: &'a Control,
}

impl Job<'_> {
    pub fn run(self, arch: Arch) -> Result<()> {
        let (problem, schedule) = (&self.problem, self.schedule);
        let (points, experiment) = (
            problem.covariance.scale().len(),
            problem.sampler.experiment(),
        );
        let sizes = problem
            .experiments
            .iter()
            .map(|covariance| covariance.scale().len());
        let counts = (0..problem.sampler.experiments())
            .map(|e| experiment.iter().filter(|&&i| i == e).count());
        require(
            count_parameters(problem.terms, points)? == problem.origin.len()
                && experiment.len() <= points
                && sizes.eq(counts)
                && schedule
                    .epochs
                    .iter()
                    .all(|epoch| epoch.rates.len() == points),
            "the parts of a genetic training do not match",
        )?;
        require(schedule.weight_interval > 0, "the weight interval is zero")?;
        schedule.breeding.check()?;
        arch.dispatch(self)
    }
}

impl WithSimd for Job<'_> {
    type Output = Result<()>;

    fn with_simd<S: Simd>(self, simd: S) -> Result<()> {
        let Self {
            problem,
            schedule,
            numbers,
            control,
            ..
        } = &self;
        let metric = Metric::new(simd, problem.covariance, 0.0, 0.0, control)?;
        let (lanes, threads) = (Wide::<S, f32, 1>::LANES, rayon::current_num_threads());
        // Several registers of replicas hide each other's latency, if there are enough to go round.
        let batch = lanes * numbers.len().div_ceil(lanes * threads).clamp(1, 4);
        numbers.chunks(batch).par_bridge().try_for_each(|batch| {
            let mut learners: Vec<_> = batch
                .iter()
                .map(|&n| Learner::new(problem, n, self.seeds))
                .collect();
            let train = match batch.len().div_ceil(lanes) {
                1 => backpropagation::train::<S, 1>,
                2 => backpropagation::train::<S, 2>,
                3 => backpropagation::train::<S, 3>,
                _ => backpropagation::train::<S, 4>,
            };
            train(simd, problem, schedule, &mut learners, control)?;
            learners
                .into_par_iter()
                .with_max_len(1)
                .try_for_each(|mut learner| {
                    let crews = threads / numbers.len();
                    population::evolve(
                        simd,
                        problem,
                        &metric,
                        schedule,
                        &mut learner,
                        crews,
                        control,
                    )?;
                    (self.finish)(learner.trained);
                    Ok(())
                })
        })
    }
}
