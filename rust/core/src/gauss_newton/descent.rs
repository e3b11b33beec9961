//! Levenberg-Marquardt on `chi2 + |move|^2`, where the move from the anchor is in prior widths.
//!
//! A network's loss has narrow curved valleys, which a straight step soon leaves. Each step is
//! therefore corrected a few times with the same Jacobian and factorisation. The first correction
//! is the geodesic acceleration; the later ones follow the valley to higher order.

use super::knob;
use super::objective::{Linearisation, Objective, Scratch};
use crate::linalg::dot;
use crate::simd::{Real, Tile};
use crate::{Control, Result};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Col, Mat, Par};
use pulp::Simd;

/// Where a replica is, and how it is getting on.
pub struct Walker<'a> {
    pub anchor: Vec<f64>,
    pub width: &'a [f64],
    pub moved: Vec<f64>,
    pub damping: f64,
    pub steps: usize,
}

impl<'a> Walker<'a> {
    pub fn new(anchor: Vec<f64>, width: &'a [f64]) -> Self {
        Self {
            anchor,
            width,
            moved: vec![0.0; width.len()],
            damping: 1.0,
            steps: 0,
        }
    }

    pub fn weights<T: Real>(&self, moved: &[f64]) -> Vec<T> {
        (0..moved.len())
            .map(|p| T::of(self.anchor[p] + self.width[p] * moved[p]))
            .collect()
    }
}

/// A move, with its loss and its residuals times the inverse covariance.
#[derive(Clone)]
struct Trial<S: Simd, T: Real> {
    moved: Vec<f64>,
    weighted: Vec<Tile<S, T>>,
    loss: f64,
}

pub struct Descent<'a, S: Simd, T: Real> {
    objective: &'a Objective<S, T>,
    target: Vec<Tile<S, T>>,
    residual: Vec<Tile<S, T>>,
    at: Linearisation<S, T>,
    scratch: Scratch<S, T>,
    /// In units of the prior's widths.
    curvature: Mat<T>,
    factor: Mat<T>,
    stack: MemBuffer,
}

pub struct Stop {
    pub steps: usize,
    pub gain: f64,
    pub window: usize,
}

impl<'a, S: Simd, T: Real> Descent<'a, S, T> {
    pub fn new(objective: &'a Objective<S, T>) -> Self {
        let size = objective.parameters();
        Self {
            objective,
            target: objective.zeros(),
            residual: objective.zeros(),
            at: objective.linearisation(),
            scratch: objective.scratch(),
            curvature: Mat::zeros(size, size),
            factor: Mat::zeros(size, size),
            stack: MemBuffer::new(cholesky_in_place_scratch::<T>(
                size,
                Par::Seq,
                Default::default(),
            )),
        }
    }

    pub fn aim_at(&mut self, values: &[f64]) {
        self.target = self.objective.metric.arrange_scaled(|point| values[point]);
    }

    /// The prediction less the target, at each point.
    pub fn residuals(&mut self, walker: &Walker) -> Vec<f64> {
        self.chi2(walker);
        self.objective.metric.restore(&self.residual)
    }

    pub fn chi2(&mut self, walker: &Walker) -> f64 {
        self.trial(walker).loss - dot(&walker.moved, &walker.moved)
    }

    fn trial(&mut self, walker: &Walker) -> Trial<S, T> {
        let mut trial = Trial {
            moved: walker.moved.clone(),
            weighted: self.objective.zeros(),
            loss: 0.0,
        };
        self.score(walker, &mut trial);
        trial
    }

    fn score(&mut self, walker: &Walker, trial: &mut Trial<S, T>) {
        let weights = walker.weights(&trial.moved);
        self.objective.residual(
            &weights,
            &self.target,
            &mut self.residual,
            &mut self.scratch,
        );
        let chi2 = self
            .objective
            .metric
            .solve(&self.residual, &mut trial.weighted);
        trial.loss = if chi2.is_nan() {
            f64::INFINITY
        } else {
            chi2 + dot(&trial.moved, &trial.moved)
        };
    }

    pub fn linearise(&mut self, walker: &Walker) {
        self.objective
            .linearise(&walker.weights(&walker.moved), &mut self.at);
    }

    /// At the last linearisation.
    pub fn update_curvature(&mut self, walker: &Walker) {
        self.objective
            .curvature(&self.at, self.curvature.as_mut(), &mut self.scratch);
        let width: Vec<T> = walker.width.iter().map(|&w| T::of(w)).collect();
        for j in 0..width.len() {
            for (entry, &w) in self.curvature.col_as_slice_mut(j)[j..]
                .iter_mut()
                .zip(&width[j..])
            {
                *entry *= w * width[j];
            }
        }
    }

    fn factorise(&mut self, damping: f64) -> bool {
        for j in 0..self.factor.ncols() {
            let column = &mut self.factor.col_as_slice_mut(j)[j..];
            column.copy_from_slice(&self.curvature.col_as_slice(j)[j..]);
            column[0] += T::of(1.0 + damping);
        }
        let stack = MemStack::new(&mut self.stack);
        cholesky_in_place(
            self.factor.as_mut(),
            Default::default(),
            Par::Seq,
            stack,
            Default::default(),
        )
        .is_ok()
    }

    /// The trace of `H / (1 + H)` and `ln det(1 + H)`, for the last curvature H.
    pub fn occam(&mut self) -> (f64, f64) {
        // Rounding can leave a very stiff matrix with eigenvalues below -1.
        let Some(ridge) = (0..30)
            .map(|power| 4f64.powi(power))
            .find(|ridge| self.factorise(ridge - 1.0))
        else {
            return (0.0, 0.0);
        };
        let size = self.factor.nrows();
        let mut inverse = Mat::zeros(size, size);
        invert_lower_triangular(inverse.as_mut(), self.factor.as_ref(), Par::Seq);
        let diagonal = (0..size).map(|p| Into::<f64>::into(self.factor[(p, p)]));
        (
            size as f64 - ridge * inverse.squared_norm_l2().into(),
            diagonal.map(|d| 2.0 * d.ln()).sum(),
        )
    }

    /// Sets `to` a Newton step beyond `from`, with the Jacobian at the walker's own place.
    /// Returns the gain that the quadratic model expects.
    fn step(&mut self, walker: &Walker, from: &Trial<S, T>, to: &mut [f64]) -> f64 {
        self.objective
            .pull_back(&self.at, &from.weighted, to, &mut self.scratch);
        for p in 0..to.len() {
            let drag = walker.damping * (from.moved[p] - walker.moved[p]);
            to[p] = to[p] * walker.width[p] + from.moved[p] + drag;
        }
        let mut step = Col::from_fn(to.len(), |p| T::of(to[p]));
        self.factor
            .solve_lower_triangular_in_place(step.as_mat_mut());
        self.factor
            .transpose()
            .solve_upper_triangular_in_place(step.as_mat_mut());
        let mut gain = 0.0;
        for p in 0..to.len() {
            let step: f64 = step[p].into();
            gain += step * (to[p] + walker.damping * step);
            to[p] = from.moved[p] - step;
        }
        gain
    }

    /// Descends until little more is gained. `guide` gives the curvature more cheaply than this
    /// objective's own points do. Returns whether the loss settled.
    pub fn minimise(
        &mut self,
        walker: &mut Walker,
        mut guide: Option<&mut Self>,
        stop: &Stop,
        control: &Control,
    ) -> Result<bool> {
        let corrections = knob("CORR", 3.0) as usize;
        let (down, up, good, cgain) = (
            knob("DOWN", 3.0),
            knob("UP", 2.5),
            knob("GOOD", 0.8),
            knob("CGAIN", 0.1),
        );
        let trace = knob("TRACE", 0.0) > 0.0;
        let mut current = self.trial(walker);
        let (mut best, mut next) = (current.clone(), current.clone());
        let mut losses = vec![current.loss];
        while losses.len() <= stop.steps {
            self.linearise(walker);
            if let Some(guide) = &mut guide {
                guide.linearise(walker);
                guide.update_curvature(walker);
                std::mem::swap(&mut self.curvature, &mut guide.curvature);
            } else {
                self.update_curvature(walker);
            }
            if walker.steps == 0 {
                let stiffest = self
                    .curvature
                    .diagonal()
                    .column_vector()
                    .iter()
                    .fold(0.0, |m, &c| f64::max(m, c.into()));
                walker.damping = knob("INIT", 1e-3) * stiffest;
            }
            walker.steps += 1;
            let mut refusals = 0;
            loop {
                control.check()?;
                if self.factorise(walker.damping) {
                    let expected = self.step(walker, &current, &mut best.moved);
                    self.score(walker, &mut best);
                    let mut used = 0;
                    for _ in 0..corrections {
                        if current.loss - best.loss > good * expected || !best.loss.is_finite() {
                            break;
                        }
                        used += 1;
                        if self.step(walker, &best, &mut next.moved) < cgain * expected {
                            break;
                        }
                        self.score(walker, &mut next);
                        if next.loss >= best.loss {
                            break;
                        }
                        std::mem::swap(&mut best, &mut next);
                    }
                    let gain = current.loss - best.loss;
                    if trace {
                        eprintln!(
                            "{} {} loss {:.2} damping {:.3} exp {:.2} gain {:.2} corr {}",
                            self.target.len(),
                            walker.steps,
                            current.loss,
                            walker.damping,
                            expected,
                            gain,
                            used
                        );
                    }
                    if gain > 0.0 {
                        walker.damping *= if gain > knob("HI", 0.5) * expected {
                            1.0 / down
                        } else if gain > knob("LO", 0.2) * expected {
                            1.0
                        } else {
                            1.5
                        };
                        break;
                    }
                    if expected < 1e-3 * stop.gain {
                        return Ok(true);
                    }
                }
                refusals += 1;
                if refusals > 25 {
                    return Ok(false);
                }
                walker.damping =
                    (up + f64::from(refusals - 1)) * walker.damping + knob("FLOOR", 0.1);
            }
            std::mem::swap(&mut current, &mut best);
            walker.moved.copy_from_slice(&current.moved);
            losses.push(current.loss);
            let earlier = losses
                .len()
                .checked_sub(stop.window + 1)
                .map(|step| losses[step]);
            if earlier.is_some_and(|loss| loss - current.loss < stop.gain) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
