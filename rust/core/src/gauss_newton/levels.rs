//! The course of one minimisation: on the binned data first, and on all the points at the end.

use super::Trained;
use super::binning::Binning;
use super::descent::{Descent, Stop, Walker};
use super::objective::Objective;
use crate::data::{Covariance, Metric, Sampler};
use crate::linalg::dot;
use crate::network::Term;
use crate::simd::Real;
use crate::{Control, Result};
use pulp::{Arch, Simd, WithSimd};

/// Small beside the loss's own spread from replica to replica, which goes with the parameters.
const GAIN_PER_PARAMETER: f64 = 0.006;
/// Sources with less variance than this, in units of the uncorrelated one, steer a step little.
const WEAK_SOURCE: f64 = 2.0;

/// Hides the instruction set and the precision.
pub trait Minimiser: Send + Sync {
    fn train(
        &self,
        target: &[f64],
        central: &[f64],
        walker: &mut Walker,
        control: &Control,
    ) -> Result<Trained>;
}

struct Levels<S: Simd, T: Real> {
    full: Objective<S, T>,
    binned: Option<(Binning, Objective<S, T>)>,
}

impl<S: Simd, T: Real> Minimiser for Levels<S, T> {
    fn train(
        &self,
        target: &[f64],
        central: &[f64],
        walker: &mut Walker,
        control: &Control,
    ) -> Result<Trained> {
        // Precise data, which need double precision, also make longer valleys.
        let steps = if T::DOUBLE { 3000 } else { 400 };
        let gain = GAIN_PER_PARAMETER * self.full.parameters() as f64;
        let mut stop = Stop {
            steps,
            gain,
            window: 5,
        };
        let mut full = Descent::new(&self.full);
        full.aim_at(target);
        if let Some((binning, objective)) = &self.binned {
            let mut binned = Descent::new(objective);
            let mut averages = binning.average(target);
            binned.aim_at(&averages);
            binned.minimise(
                walker,
                &Stop {
                    gain: 40.0 * gain,
                    window: 4,
                    steps,
                },
                control,
            )?;
            // A bin's prediction is not quite the average of its points' predictions.
            let (found, exact) = (
                binned.residuals(walker),
                binning.average(&full.residuals(walker)),
            );
            (0..averages.len()).for_each(|bin| averages[bin] += found[bin] - exact[bin]);
            binned.aim_at(&averages);
            binned.minimise(
                walker,
                &Stop {
                    gain: 3.0 * gain,
                    window: 4,
                    steps,
                },
                control,
            )?;
            stop.window = 2;
        }
        let converged = full.minimise(walker, &stop, control)?;
        let chi2 = full.chi2(walker);
        full.aim_at(central);
        Ok(Trained {
            weights: walker.weights(&walker.moved),
            chi2,
            central_chi2: full.chi2(walker),
            penalty: dot(&walker.moved, &walker.moved),
            steps: walker.steps,
            converged,
            attempts: 1,
        })
    }
}

struct Setup<'a> {
    terms: &'a [Term],
    covariance: &'a Covariance,
    binned: Option<(Binning, Covariance)>,
    double: bool,
    control: &'a Control,
}

impl Setup<'_> {
    fn levels<S: Simd, T: Real>(self, simd: S) -> Result<Box<dyn Minimiser>> {
        let full = Objective::new(
            simd,
            Metric::new(simd, self.covariance, WEAK_SOURCE, 0.0, self.control)?,
            self.terms,
        );
        let binned = self.binned.map(|(binning, covariance)| {
            let terms: Vec<Term> = self.terms.iter().map(|term| binning.term(term)).collect();
            let metric = Metric::new(simd, &covariance, 0.0, WEAK_SOURCE / 2.0, self.control);
            metric.map(|metric| (binning, Objective::new(simd, metric, &terms)))
        });
        let binned = binned.transpose()?;
        Ok(Box::new(Levels::<S, T> { full, binned }))
    }
}

impl WithSimd for Setup<'_> {
    type Output = Result<Box<dyn Minimiser>>;

    fn with_simd<S: Simd>(self, simd: S) -> Self::Output {
        if self.double {
            self.levels::<S, f64>(simd)
        } else {
            self.levels::<S, f32>(simd)
        }
    }
}

pub fn build(
    arch: Arch,
    sampler: &Sampler,
    covariance: &Covariance,
    terms: &[Term],
    parameters: usize,
    control: &Control,
) -> Result<Box<dyn Minimiser>> {
    let (errors, values) = (sampler.errors(), sampler.values());
    let bins = (5 * parameters / 2).max(128).next_multiple_of(64);
    let worthwhile = |bins: usize| 2 * bins <= values.len();
    let binned = (worthwhile(bins) && errors.own_errors().iter().all(|&error| error > 0.0))
        .then(|| Binning::new(errors, terms, values, bins))
        .filter(|binning| worthwhile(binning.bins()))
        .and_then(|binning| {
            let mut binned = Covariance::new(&binning.errors(errors), control).ok()?;
            if let Some(hold) = &covariance.hold {
                binned = binned
                    .holding_size(&binning.average(&hold.along), hold.plain)
                    .ok()?;
            }
            Some((binning, binned))
        });
    // Single precision holds the curvature while its entries stay under about 1e8.
    let stiffness: f64 = values
        .iter()
        .zip(covariance.scale())
        .map(|(v, s)| (v / s).powi(2))
        .sum();
    let double = stiffness > 1e7 || covariance.dynamic_range() > 1e3;
    arch.dispatch(Setup {
        terms,
        covariance,
        binned,
        double,
        control,
    })
}
