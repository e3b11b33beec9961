//! Levenberg-Marquardt on `chi2 + |move|^2`, where the move from the anchor is in prior widths.
//!
//! A network's loss has narrow curved valleys, which a straight step soon leaves. Each step is
//! therefore corrected a few times with the same Jacobian and factorisation. The first correction
//! is the geodesic acceleration; the second follows the valley to higher order.

use super::Occam;
use super::objective::{Linearisation, Objective, Scratch};
use crate::linalg::dot;
use crate::simd::{Real, Tile};
use crate::{Control, Result};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Col, Mat, Par};
use pulp::Simd;

const CORRECTIONS: usize = 2;
/// The fraction of the expected gain above which a step needs no correction and less damping.
const GOOD_STEP: f64 = 0.5;
/// The damping pulls toward this fraction of the last step, which speeds up a crawl along a valley.
const MOMENTUM: f64 = 0.5;
const REFUSALS: u32 = 25;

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

/// The descent ends after `steps`, or when `window` steps together gain less than `gain`.
#[derive(Clone, Copy)]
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
        self.predict(walker, &walker.moved);
        self.objective.metric.restore(&self.residual)
    }

    fn predict(&mut self, walker: &Walker, moved: &[f64]) {
        self.objective.residual(
            &walker.weights(moved),
            &self.target,
            &mut self.residual,
            &mut self.scratch,
        );
    }

    pub fn chi2(&mut self, walker: &Walker) -> f64 {
        self.predict(walker, &walker.moved);
        let chi2 = (self.objective.metric).solve(&self.residual, &mut self.objective.zeros());
        if chi2.is_nan() { f64::INFINITY } else { chi2 }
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
        self.predict(walker, &trial.moved);
        let metric = &self.objective.metric;
        let chi2 = metric.solve(&self.residual, &mut trial.weighted)
            + metric.hold(&self.residual, &mut trial.weighted);
        trial.loss = if chi2.is_nan() {
            f64::INFINITY
        } else {
            chi2 + dot(&trial.moved, &trial.moved)
        };
    }

    fn linearise(&mut self, walker: &Walker) {
        self.objective
            .linearise(&walker.weights(&walker.moved), &mut self.at);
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

    pub fn occam(&mut self, walker: &Walker) -> Occam {
        self.linearise(walker);
        let size = self.factor.nrows();
        // Rounding can leave a very stiff matrix with eigenvalues below -1.
        let stiffest = self.stiffest();
        if !self.factorise(1e-14 * stiffest) {
            return Occam {
                determined: size as f64,
                log_determinant: f64::INFINITY,
            };
        }
        let mut inverse = Mat::zeros(size, size);
        invert_lower_triangular(inverse.as_mut(), self.factor.as_ref(), Par::Seq);
        let diagonal = (0..size).map(|p| Into::<f64>::into(self.factor[(p, p)]));
        Occam {
            determined: size as f64 - (1.0 + 1e-14 * stiffest) * inverse.squared_norm_l2().into(),
            log_determinant: diagonal.map(|d| 2.0 * d.ln()).sum(),
        }
    }

    fn stiffest(&self) -> f64 {
        let diagonal = self.curvature.diagonal().column_vector();
        diagonal
            .iter()
            .fold(0.0, |largest, &c| f64::max(largest, c.into()))
    }

    /// Sets `to` a Newton step beyond `from`, with the Jacobian at the walker's own place and the
    /// damping centred `drift` away from it. For a step from that place, returns the gain that the
    /// quadratic model expects.
    fn step(&mut self, walker: &Walker, drift: &[f64], from: &Trial<S, T>, to: &mut [f64]) -> f64 {
        self.objective
            .pull_back(&self.at, &from.weighted, to, &mut self.scratch);
        for p in 0..to.len() {
            let drag = walker.damping * (from.moved[p] - walker.moved[p] - drift[p]);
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
            gain += step * (to[p] + walker.damping * (step + 2.0 * drift[p]));
            to[p] = from.moved[p] - step;
        }
        gain
    }

    /// Sets `best` to a step from `current`, corrected while that pays. Returns the gain that
    /// was expected of it.
    fn propose(
        &mut self,
        walker: &Walker,
        drift: &[f64],
        current: &Trial<S, T>,
        best: &mut Trial<S, T>,
        spare: &mut Trial<S, T>,
    ) -> f64 {
        let expected = self.step(walker, drift, current, &mut best.moved);
        self.score(walker, best);
        for _ in 0..CORRECTIONS {
            if current.loss - best.loss > GOOD_STEP * expected.abs() || !best.loss.is_finite() {
                break;
            }
            self.step(walker, drift, best, &mut spare.moved);
            self.score(walker, spare);
            let improvement = best.loss - spare.loss;
            if improvement > 0.0 {
                std::mem::swap(best, spare);
            }
            if improvement < 0.1 * expected.abs() {
                break;
            }
        }
        expected
    }

    /// Descends until little more is gained. Returns whether the loss settled.
    pub fn minimise(
        &mut self,
        walker: &mut Walker,
        stop: &Stop,
        control: &Control,
    ) -> Result<bool> {
        let mut current = self.trial(walker);
        let (mut best, mut spare) = (current.clone(), current.clone());
        let mut losses = vec![current.loss];
        let mut drift = vec![0.0; walker.moved.len()];
        // While the damping only falls, a small gain may be its doing and not the minimum's.
        let mut falling = 0;
        let points = self.objective.metric.slots().len() as f64;
        while losses.len() <= stop.steps {
            self.linearise(walker);
            if walker.steps == 0 {
                walker.damping = 1e-3 * self.stiffest();
            }
            walker.steps += 1;
            for refusals in 0.. {
                control.check()?;
                if self.factorise(walker.damping) {
                    let expected = self.propose(walker, &drift, &current, &mut best, &mut spare);
                    let gain = current.loss - best.loss;
                    if gain > 0.0 {
                        let factor = damping_factor(gain, expected);
                        falling = if factor < 1.0 && refusals == 0 {
                            falling + 1
                        } else {
                            0
                        };
                        walker.damping *= factor;
                        break;
                    }
                    if refusals > 0 && expected < 1e-3 * stop.gain {
                        return Ok(true);
                    }
                }
                if refusals == REFUSALS {
                    return Ok(false);
                }
                drift.fill(0.0);
                walker.damping = f64::from(2 + refusals) * walker.damping + 0.1;
            }
            std::mem::swap(&mut current, &mut best);
            for p in 0..drift.len() {
                drift[p] = MOMENTUM * (current.moved[p] - walker.moved[p]);
            }
            walker.moved.copy_from_slice(&current.moved);
            losses.push(current.loss);
            let earlier = losses
                .len()
                .checked_sub(stop.window + 1)
                .map(|step| losses[step]);
            let held_back = falling > stop.window && walker.damping > 0.3;
            // Where the model cannot describe the data, no one needs the last units of chi2.
            let enough = stop.gain * (0.1 * current.loss / points).max(1.0);
            if earlier.is_some_and(|loss| loss - current.loss < enough) && !held_back {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn damping_factor(gain: f64, expected: f64) -> f64 {
    if (gain - expected).abs() < 1e-3 * gain {
        0.1
    } else if gain > GOOD_STEP * expected {
        0.5
    } else if gain > 0.2 * expected {
        1.0
    } else {
        1.5
    }
}
