//! The default trainer. Each replica minimises `chi2 + |(weights - anchor) / width|^2`, where the
//! anchor is its own draw from the prior. For a linear model this samples the posterior exactly.

mod binning;
mod descent;
mod objective;
#[cfg(test)]
mod tests;

use crate::data::{Covariance, Metric, Sampler};
use crate::error::require;
use crate::linalg::dot;
use crate::network::{Term, count_parameters};
use crate::random::{normal, stream};
use crate::simd::Real;
use crate::{Control, Result};
use binning::Binning;
use descent::{Descent, Stop, Walker};
use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};
use objective::Objective;
use pulp::{Arch, Simd, WithSimd};

pub fn knob(name: &str, default: f64) -> f64 {
    std::env::var(name)
        .ok()
        .and_then(|v| v.parse().ok())
        .unwrap_or(default)
}

/// Independent Gaussians on the parameters.
#[derive(Clone)]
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
    /// Each attempt has its own anchor.
    pub attempt: u64,
    /// Where to start, if not at the anchor.
    pub start: Option<&'a [f64]>,
    /// Whether to work out [`Trained::occam`].
    pub occam: bool,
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
    pub occam: Option<Occam>,
}

/// What the Laplace evidence needs, with H the curvature in prior widths.
#[derive(Clone, Debug, PartialEq)]
pub struct Occam {
    /// `ln det(1 + H)`
    pub log_determinant: f64,
    /// The diagonal of `H / (1 + H)`: how far the data fix each parameter.
    pub determined: Vec<f64>,
    pub moved: Vec<f64>,
}

trait Minimiser: Send + Sync {
    fn train(
        &self,
        target: &[f64],
        central: &[f64],
        walker: Walker,
        occam: bool,
        control: &Control,
    ) -> Result<Trained>;
}

/// The data at full size and, where that is a saving, in bins.
struct Levels<S: Simd, T: Real> {
    full: Objective<S, T>,
    binned: Option<(Binning, Objective<S, T>)>,
}

impl<S: Simd, T: Real> Minimiser for Levels<S, T> {
    fn train(
        &self,
        target: &[f64],
        central: &[f64],
        mut walker: Walker,
        occam: bool,
        control: &Control,
    ) -> Result<Trained> {
        let steps = if T::DOUBLE { 3000 } else { 400 };
        let mut full = Descent::new(&self.full);
        full.aim_at(target);
        if let Some((binning, objective)) = &self.binned {
            let mut binned = Descent::new(objective);
            let mut averages = binning.average(target);
            for round in 0..knob("ROUNDS", 2.0) as usize {
                if round > 0 {
                    // A bin's prediction is not quite the average of its points' predictions.
                    let (found, exact) = (
                        binned.residuals(&walker),
                        binning.average(&full.residuals(&walker)),
                    );
                    (0..averages.len()).for_each(|bin| averages[bin] += found[bin] - exact[bin]);
                }
                binned.aim_at(&averages);
                let stop = if round == 0 {
                    Stop {
                        steps,
                        gain: knob("G0", 20.0),
                        window: 4,
                    }
                } else {
                    Stop {
                        steps,
                        gain: knob("G1", 1.0),
                        window: knob("W1", 4.0) as usize,
                    }
                };
                binned.minimise(&mut walker, None, &stop, control)?;
            }
            let stop = Stop {
                steps: knob("S2", 30.0) as usize,
                gain: knob("G2", 0.5),
                window: knob("W2", 4.0) as usize,
            };
            full.minimise(&mut walker, Some(&mut binned), &stop, control)?;
        }
        let stop = Stop {
            steps,
            gain: knob("G3", 0.3),
            window: knob("W3", if self.binned.is_some() { 2.0 } else { 6.0 }) as usize,
        };
        let converged = full.minimise(&mut walker, None, &stop, control)?;
        let chi2 = full.chi2(&walker);
        full.aim_at(central);
        Ok(Trained {
            weights: walker.weights(&walker.moved),
            chi2,
            central_chi2: full.chi2(&walker),
            penalty: dot(&walker.moved, &walker.moved),
            steps: walker.steps,
            converged,
            attempts: 1,
            occam: occam.then(|| Occam::new(&full.curvature, walker.moved)),
        })
    }
}

impl Occam {
    fn new<T: Real>(curvature: &Mat<T>, moved: Vec<f64>) -> Self {
        let size = moved.len();
        let mut matrix = Mat::<f64>::from_fn(size, size, |i, j| curvature[(i, j)].into());
        // Rounding can leave a very stiff matrix with eigenvalues below -1.
        let mut ridge = 0.0;
        for raised in (0..30).map(|power| 4f64.powi(power)) {
            matrix
                .diagonal_mut()
                .column_vector_mut()
                .iter_mut()
                .for_each(|d| *d += raised - ridge);
            ridge = raised;
            if let Ok(factor) = matrix.llt(Side::Lower) {
                let inverse = factor.inverse();
                return Self {
                    log_determinant: (0..size).map(|p| 2.0 * factor.L()[(p, p)].ln()).sum(),
                    determined: (0..size)
                        .map(|p| (1.0 - ridge * inverse[(p, p)]).max(0.0))
                        .collect(),
                    moved,
                };
            }
        }
        Self {
            log_determinant: f64::INFINITY,
            determined: vec![0.0; size],
            moved,
        }
    }
}

struct Setup<'a> {
    terms: &'a [Term],
    covariance: &'a Covariance,
    binned: Option<(Binning, Covariance)>,
    double: bool,
}

impl Setup<'_> {
    fn levels<S: Simd, T: Real>(self, simd: S) -> Box<dyn Minimiser> {
        let full = Objective::new(
            simd,
            Metric::new(simd, self.covariance, knob("WEAK", 0.5), 0.0),
            self.terms,
        );
        let binned = self.binned.map(|(binning, covariance)| {
            let terms: Vec<Term> = self.terms.iter().map(|term| binning.term(term)).collect();
            let metric = Metric::new(simd, &covariance, knob("BWEAK", 0.5), knob("BIGN", 0.05));
            (binning, Objective::new(simd, metric, &terms))
        });
        Box::new(Levels::<S, T> { full, binned })
    }
}

impl WithSimd for Setup<'_> {
    type Output = Box<dyn Minimiser>;

    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        if self.double {
            self.levels::<S, f64>(simd)
        } else {
            self.levels::<S, f32>(simd)
        }
    }
}

pub struct Trainer {
    minimiser: Box<dyn Minimiser>,
    parameters: usize,
    points: usize,
}

impl Trainer {
    /// `covariance` is that of the sampler's errors.
    pub fn new(
        arch: Arch,
        sampler: &Sampler,
        covariance: &Covariance,
        terms: &[Term],
        control: &Control,
    ) -> Result<Self> {
        let (errors, values) = (sampler.errors(), sampler.values());
        let parameters = count_parameters(terms, values.len())?;
        let bins = ((knob("BINS", 2.5) * parameters as f64) as usize)
            .max(128)
            .next_multiple_of(64);
        let worthwhile = |bins: usize| 2 * bins <= values.len();
        let binned = (worthwhile(bins) && errors.own_errors().iter().all(|&error| error > 0.0))
            .then(|| Binning::new(errors, terms, values, bins))
            .filter(|binning| worthwhile(binning.bins()))
            .and_then(|binning| {
                let covariance = Covariance::new(&binning.errors(errors), control).ok()?;
                Some((binning, covariance))
            });
        // Single precision holds the curvature while its entries stay under about 1e8.
        let stiffness: f64 = values
            .iter()
            .zip(covariance.scale())
            .map(|(v, s)| (v / s).powi(2))
            .sum();
        let double = stiffness > knob("STIFF", 2e7) || covariance.dynamic_range() > 1e3;
        let minimiser = arch.dispatch(Setup {
            terms,
            covariance,
            binned,
            double,
        });
        Ok(Self {
            minimiser,
            parameters,
            points: values.len(),
        })
    }

    pub fn train(&self, sampler: &Sampler, task: &Task, control: &Control) -> Result<Trained> {
        let Prior { mean, width } = task.prior;
        let sizes = [
            mean.len(),
            width.len(),
            task.start.map_or(mean.len(), <[f64]>::len),
        ];
        require(
            sizes == [self.parameters; 3],
            "the prior does not match the networks",
        )?;
        require(
            sampler.values().len() == self.points,
            "the data do not match the trainer",
        )?;
        let mut draws = stream(
            task.training_seed,
            task.number,
            "anchor",
            &task.attempt.to_string(),
        );
        let anchor: Vec<f64> = mean
            .iter()
            .zip(width)
            .map(|(m, w)| m + w * normal(&mut draws))
            .collect();
        let start = task.start.unwrap_or(&anchor);
        let moved = (0..self.parameters)
            .map(|p| (start[p] - anchor[p]) / width[p])
            .collect();
        let walker = Walker {
            anchor,
            width,
            moved,
            damping: 1.0,
            steps: usize::from(task.start.is_some()),
        };
        let target = sampler.draw(task.data_seed, task.number).values;
        self.minimiser
            .train(&target, sampler.values(), walker, task.occam, control)
    }

    /// Trains again from new anchors, on the same data, while the chi2 against the central data
    /// is above `limit`. The limit is given, so that no replica depends on those trained with it.
    pub fn train_until_good(
        &self,
        sampler: &Sampler,
        task: &Task,
        limit: f64,
        attempts: u64,
        control: &Control,
    ) -> Result<Trained> {
        let mut best = self.train(sampler, task, control)?;
        for attempt in 1..attempts {
            if best.central_chi2 <= limit {
                break;
            }
            let again = self.train(sampler, &Task { attempt, ..*task }, control)?;
            if again.central_chi2 < best.central_chi2 {
                best = again;
            }
            best.attempts = attempt + 1;
        }
        Ok(best)
    }
}
