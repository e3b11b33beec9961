//! The order in which back-propagation shows the points, with the dynamic weights of eq. (15).

use super::{Learner, Problem};
use crate::linalg::dot;
use crate::network::evaluate;
use crate::random::Stream;
use crate::{Control, Result};
use ndarray::{Array2, ArrayView2};
use pulp::Arch;
use rand::RngExt;
use rand::seq::SliceRandom;

/// A deck holds this many cards for each point, on average.
pub const COPIES: usize = 2;
/// Without a floor, the worst experiment would end up with all the weight.
const FLOOR: f64 = 0.25;

/// How often one replica sees the points of each experiment, as fractions of the highest.
#[derive(Clone)]
pub struct Shares(pub Vec<f64>);

impl Shares {
    /// Eq. (15), from each experiment's E3.
    pub fn update(&mut self, errors: &[f64]) {
        let raised: Vec<f64> = self
            .0
            .iter()
            .zip(errors)
            .map(|(share, error)| share * error)
            .collect();
        let highest = raised.iter().copied().fold(0.0, f64::max);
        self.0 = raised
            .iter()
            .map(|share| (share / highest).max(FLOOR))
            .collect();
    }

    /// `COPIES` cards for each of `points`, shuffled. Artificial points get the mean share.
    pub fn deal(&self, experiment: &[usize], points: usize, stream: &mut Stream) -> Vec<usize> {
        let mean = experiment.iter().map(|&e| self.0[e]).sum::<f64>() / experiment.len() as f64;
        let (mut deck, mut owed) = (Vec::with_capacity(COPIES * points), stream.random::<f64>());
        for point in 0..points {
            owed += COPIES as f64 * experiment.get(point).map_or(1.0, |&e| self.0[e] / mean);
            deck.resize(owed as usize, point);
        }
        deck.resize(COPIES * points, points - 1);
        deck.shuffle(stream);
        deck
    }
}

/// E3 of each experiment alone, eq. (12).
pub fn experiment_errors(
    problem: &Problem,
    learner: &Learner,
    control: &Control,
) -> Result<Vec<f64>> {
    let mut residuals: Vec<f64> = learner.values.iter().map(|value| -value).collect();
    let mut weights = learner.trained.weights.iter().map(|&w| f64::from(w));
    for term in problem.terms {
        let member = Array2::from_shape_fn((1, term.network.parameters()), |_| {
            weights.next().unwrap_or(0.0)
        });
        let mut values = Array2::zeros((1, residuals.len()));
        let (member, features) = (member.view(), term.features.view());
        evaluate(
            Arch::new(),
            &term.network,
            &[],
            member,
            features,
            values.view_mut(),
            control,
        )?;
        for (point, value) in values.into_iter().enumerate() {
            residuals[point] += term.coefficients[point] * value;
        }
    }
    let mut parts = vec![Vec::new(); problem.experiments.len()];
    for (point, &experiment) in problem.sampler.experiment().iter().enumerate() {
        parts[experiment].push(residuals[point] / learner.factors[point]);
    }
    let mut errors = Vec::new();
    for (part, covariance) in parts.iter().zip(problem.experiments) {
        let row: ArrayView2<f64> = ndarray::aview1(part).insert_axis(ndarray::Axis(0));
        let whitened = covariance.whiten(row, control)?;
        errors.push(dot(&whitened, &whitened) / part.len() as f64);
    }
    Ok(errors)
}
