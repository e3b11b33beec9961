//! The course of one minimisation: on the binned data first, and on all the points at the end.

use super::binning::Binning;
use super::bounds::Bounds;
use super::descent::{Descent, Stop, Walker};
use super::mapped::Mapped;
use super::objective::LeastSquares;
use super::pointwise::{Pointwise, Sums};
use super::{Occam, Problem, Trained};
use crate::data::{Covariance, Metric, Sampler};
use crate::simd::Real;
use crate::{Control, Result};
use faer::Mat;
use pulp::{Arch, Simd, WithSimd};

/// Small beside the loss's own spread from replica to replica, which goes with the parameters.
const GAIN_PER_PARAMETER: f64 = 0.006;
/// Sources with less variance than this, in units of the uncorrelated one, steer a step little.
const WEAK_SOURCE: f64 = 2.0;

/// What one replica is fitted to.
pub struct Target<'a> {
    pub values: &'a [f64],
    pub central: &'a [f64],
    /// Those of the data and those of the constraints.
    pub offsets: [&'a [f64]; 2],
}

/// Hides the instruction set, the precision and the kind of measurement.
pub trait Minimiser: Send + Sync {
    fn train(&self, target: &Target, walker: &mut Walker, control: &Control) -> Result<Trained>;

    fn occam(&self, central: &[f64], walker: &Walker) -> Occam;

    fn curvature(&self, walker: &Walker) -> Mat<f64>;
}

struct Levels<S: Simd, T: Real, L> {
    full: L,
    binned: Option<(Binning, Pointwise<S, T>)>,
    bounds: Option<Bounds<S>>,
}

impl<S: Simd, T: Real, L: LeastSquares<S, T>> Minimiser for Levels<S, T, L> {
    fn train(&self, target: &Target, walker: &mut Walker, control: &Control) -> Result<Trained> {
        // Precise data, which need double precision, also make longer valleys.
        let steps = if T::DOUBLE { 3000 } else { 400 };
        let gain = GAIN_PER_PARAMETER * self.full.weights() as f64;
        let stop = |factor: f64, window| Stop {
            steps,
            gain: factor * gain,
            window,
        };
        let mut full = Descent::new(&self.full, self.bounds.as_ref(), target.offsets);
        full.aim_at(target.values);
        if let Some((binning, objective)) = &self.binned {
            let mut binned = Descent::new(objective, self.bounds.as_ref(), target.offsets);
            let mut averages = binning.average(target.values);
            binned.aim_at(&averages);
            binned.minimise(walker, &stop(40.0, 4), control)?;
            // A bin's prediction is not quite the average of its points' predictions.
            let found = binned.residuals(walker);
            let exact = binning.average(&full.residuals(walker));
            (0..averages.len()).for_each(|bin| averages[bin] += found[bin] - exact[bin]);
            binned.aim_at(&averages);
            binned.minimise(walker, &stop(3.0, 4), control)?;
        }
        // Near the minimum, it is the bounds that keep a step damped, and no plateau.
        let near = self.binned.is_some() || (walker.borrowed.is_some() && self.bounds.is_some());
        let window = if near { 2 } else { 5 };
        let converged = full.minimise(walker, &stop(1.0, window), control)?;
        let misses = full.project(walker);
        let chi2 = full.chi2(walker);
        full.aim_at(target.central);
        Ok(Trained {
            weights: walker.weights(&walker.moved),
            chi2,
            central_chi2: full.chi2(walker),
            penalty: walker.penalty(&walker.moved),
            misses,
            steps: walker.steps,
            converged,
            attempts: 1,
        })
    }

    fn occam(&self, central: &[f64], walker: &Walker) -> Occam {
        let mut descent = Descent::new(&self.full, self.bounds.as_ref(), [&[]; 2]);
        descent.aim_at(central);
        descent.occam(walker)
    }

    fn curvature(&self, walker: &Walker) -> Mat<f64> {
        Descent::new(&self.full, None, [&[]; 2]).curvature(walker)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// From a random start, with many steps.
    Search,
    /// A few steps from near the minimum, or the evidence. Both need the small eigenvalues of
    /// the curvature, which single precision does not hold.
    Finish,
}

struct Setup<'a> {
    problem: &'a Problem,
    sums: Option<Sums>,
    binned: Option<(Binning, Covariance)>,
    purpose: Purpose,
    double: bool,
    control: &'a Control,
}

impl Setup<'_> {
    fn levels<S: Simd, T: Real>(self, simd: S) -> Result<Box<dyn Minimiser>> {
        let (problem, control) = (self.problem, self.control);
        let weak = if self.purpose == Purpose::Search {
            WEAK_SOURCE
        } else {
            0.1
        };
        let metric = Metric::<S, T>::shared(simd, &problem.covariance, weak, control)?;
        let bounds = (problem.constraints.as_ref()).map(|c| Bounds::new(simd, c, control));
        let bounds = bounds.transpose()?;
        let Some(sums) = &self.sums else {
            let full = Mapped::new(simd, metric, problem.theory.clone());
            return Ok(Box::new(Levels::<S, T, _> {
                full,
                binned: None,
                bounds,
            }));
        };
        let binned = self.binned.map(|(binning, covariance)| {
            let metric = Metric::new(simd, &covariance, 0.0, WEAK_SOURCE / 2.0, control)?;
            let objective = Pointwise::binned(simd, metric, &problem.theory, sums, &binning);
            Ok((binning, objective))
        });
        Ok(Box::new(Levels {
            full: Pointwise::new(simd, metric, &problem.theory, sums),
            binned: binned.transpose()?,
            bounds,
        }))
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

fn binned(
    sampler: &Sampler,
    problem: &Problem,
    sums: &Sums,
    control: &Control,
) -> Option<(Binning, Covariance)> {
    let (errors, values) = (sampler.errors(), sampler.values());
    let bins = (5 * problem.theory.weights() / 2)
        .max(128)
        .next_multiple_of(64);
    let worthwhile = |bins: usize| 2 * bins <= values.len();
    let binning = (worthwhile(bins) && errors.own_errors().iter().all(|&error| error > 0.0))
        .then(|| {
            Binning::new(
                errors,
                sums.coordinates(&problem.theory).view(),
                values,
                bins,
            )
        })
        .filter(|binning| worthwhile(binning.bins()))?;
    let mut binned = Covariance::new(&binning.errors(errors).ok()?, control).ok()?;
    if let Some(hold) = &problem.covariance.hold {
        binned = binned
            .holding_size(&binning.average(&hold.along), hold.precision, control)
            .ok()?;
    }
    Some((binning, binned))
}

/// `exact` asks for double precision, as a map that takes differences needs.
pub fn build(
    arch: Arch,
    sampler: &Sampler,
    problem: &Problem,
    purpose: Purpose,
    exact: bool,
    control: &Control,
) -> Result<Box<dyn Minimiser>> {
    let (covariance, sums) = (&problem.covariance, Sums::of(&problem.theory));
    let searching = sums.as_ref().filter(|_| purpose == Purpose::Search);
    // Single precision holds the curvature while its entries stay under about 1e8.
    let scaled = sampler.values().iter().zip(covariance.scale());
    let stiffness: f64 = scaled.map(|(value, scale)| (value / scale).powi(2)).sum();
    let stiff = stiffness > 1e7 || covariance.dynamic_range() > 1e3;
    arch.dispatch(Setup {
        problem,
        binned: searching.and_then(|sums| binned(sampler, problem, sums, control)),
        sums,
        purpose,
        double: exact || stiff || purpose != Purpose::Search,
        control,
    })
}
