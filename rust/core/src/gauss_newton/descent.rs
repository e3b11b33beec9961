//! Levenberg-Marquardt on `chi2 + |move|^2`, where the move from the anchor is in prior widths.
//!
//! A network's loss has narrow curved valleys, which a straight step soon leaves. Each step is
//! therefore corrected a few times with the same Jacobian and factorisation. The first correction
//! is the geodesic acceleration; the second follows the valley to higher order.

use super::bounds::{Active, Bounds};
use super::objective::LeastSquares;
use super::{Occam, Prior};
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
/// A borrowed curvature is dropped once it misjudges a gain by this fraction.
const STALE: f64 = 0.3;
const LEAST_DAMPING: f64 = 0.1;
const REFUSALS: u32 = 25;
const PROJECTIONS: usize = 40;
/// The projection ends at this miss, in units of a constraint's softness.
const EXACT: f64 = 1e-8;

/// Where a replica is, and how it is getting on.
pub struct Walker<'a> {
    pub anchor: Vec<f64>,
    pub prior: &'a Prior,
    pub moved: Vec<f64>,
    /// None until the first step has seen the curvature.
    pub damping: Option<f64>,
    pub steps: usize,
    /// A curvature from nearby, which serves for as long as it foretells the gains.
    pub borrowed: Option<&'a Mat<f64>>,
}

impl<'a> Walker<'a> {
    /// From `start` it sets off undamped, and else from its anchor.
    pub fn new(anchor: Vec<f64>, prior: &'a Prior, start: Option<&[f64]>) -> Self {
        let moved = |p: usize| start.map_or(0.0, |start| (start[p] - anchor[p]) / prior.width[p]);
        Self {
            moved: (0..anchor.len()).map(moved).collect(),
            anchor,
            prior,
            damping: start.map(|_| 0.0),
            steps: 0,
            borrowed: None,
        }
    }

    pub fn weights(&self, moved: &[f64]) -> Vec<f64> {
        (0..moved.len())
            .map(|p| self.anchor[p] + self.prior.width[p] * moved[p])
            .collect()
    }

    pub fn penalty(&self, moved: &[f64]) -> f64 {
        (0..moved.len())
            .map(|p| self.prior.firmness(p) * moved[p] * moved[p])
            .sum()
    }
}

/// A move, with its loss, its residuals times the inverse covariance, and its constraints' values.
#[derive(Clone)]
struct Trial<S: Simd, T: Real> {
    moved: Vec<f64>,
    weighted: Vec<Tile<S, T>>,
    bounded: Vec<f64>,
    loss: f64,
}

pub struct Descent<'a, S: Simd, T: Real, L: LeastSquares<S, T>> {
    objective: &'a L,
    state: L::State,
    active: Option<Active<'a, S>>,
    target: Vec<Tile<S, T>>,
    residual: Vec<Tile<S, T>>,
    jacobian: Vec<Tile<S, T>>,
    projections: Mat<T>,
    /// In units of the prior's widths.
    curvature: Mat<T>,
    factor: Mat<T>,
    /// That of the factor.
    damping: f64,
    stack: MemBuffer,
}

/// The descent ends after `steps`, or when `window` steps together gain less than `gain`.
#[derive(Clone, Copy)]
pub struct Stop {
    pub steps: usize,
    pub gain: f64,
    pub window: usize,
}

impl<'a, S: Simd, T: Real, L: LeastSquares<S, T>> Descent<'a, S, T, L> {
    /// `offsets` are those of the data and those of the constraints.
    pub fn new(objective: &'a L, bounds: Option<&'a Bounds<S>>, offsets: [&[f64]; 2]) -> Self {
        let (size, metric) = (objective.weights(), objective.metric());
        Self {
            objective,
            state: objective.state(offsets[0]),
            active: bounds.map(|bounds| Active::new(bounds, offsets[1])),
            target: metric.zeros(),
            residual: metric.zeros(),
            jacobian: Vec::new(),
            projections: Mat::zeros(size, metric.strong_modes()),
            curvature: Mat::zeros(size, size),
            factor: Mat::zeros(size, size),
            damping: 0.0,
            stack: MemBuffer::new(cholesky_in_place_scratch::<T>(
                size,
                Par::Seq,
                Default::default(),
            )),
        }
    }

    pub fn aim_at(&mut self, values: &[f64]) {
        self.target = self
            .objective
            .metric()
            .arrange_scaled(|point| values[point]);
    }

    /// The prediction less the target, at each point.
    pub fn residuals(&mut self, walker: &Walker) -> Vec<f64> {
        self.predict(&walker.weights(&walker.moved));
        self.objective.metric().restore(&self.residual)
    }

    fn predict(&mut self, weights: &[f64]) {
        (self.objective).residual(weights, &self.target, &mut self.residual, &mut self.state);
    }

    pub fn chi2(&mut self, walker: &Walker) -> f64 {
        self.predict(&walker.weights(&walker.moved));
        let metric = self.objective.metric();
        let chi2 = metric.solve(&self.residual, &mut metric.zeros());
        if chi2.is_nan() { f64::INFINITY } else { chi2 }
    }

    fn trial(&mut self, walker: &Walker) -> Trial<S, T> {
        let mut trial = Trial {
            moved: walker.moved.clone(),
            weighted: self.objective.metric().zeros(),
            bounded: Vec::new(),
            loss: 0.0,
        };
        self.score(walker, &mut trial);
        trial
    }

    fn missed(&self, bounded: &[f64]) -> f64 {
        let misses = self
            .active
            .as_ref()
            .map(|active| active.bounds.misses(bounded));
        misses.map_or(0.0, |misses| dot(&misses, &misses))
    }

    fn score(&mut self, walker: &Walker, trial: &mut Trial<S, T>) {
        let weights = walker.weights(&trial.moved);
        self.predict(&weights);
        if let Some(active) = &mut self.active {
            trial.bounded = active.values(&weights);
        }
        let metric = self.objective.metric();
        let loss = metric.solve(&self.residual, &mut trial.weighted)
            + metric.hold(&self.residual, &mut trial.weighted)
            + self.missed(&trial.bounded)
            + walker.penalty(&trial.moved);
        trial.loss = if loss.is_nan() { f64::INFINITY } else { loss };
    }

    fn linearise(&mut self, walker: &Walker) {
        let (objective, weights) = (self.objective, walker.weights(&walker.moved));
        objective.linearise(&weights, &mut self.state);
        if let Some(active) = &mut self.active {
            active.linearise(&weights, &walker.prior.width);
        }
        if let Some(borrowed) = walker.borrowed {
            for j in 0..borrowed.ncols() {
                let (own, given) = (self.curvature.col_as_slice_mut(j), borrowed.col_as_slice(j));
                (own[j..].iter_mut().zip(&given[j..])).for_each(|(own, &c)| *own = T::of(c));
            }
            return;
        }
        objective.metric().curvature(
            self.curvature.as_mut(),
            &mut self.projections,
            &mut self.jacobian,
            |tiles, rows| objective.jacobian(&self.state, tiles, rows),
        );
        let width: Vec<T> = walker.prior.width.iter().map(|&w| T::of(w)).collect();
        for j in 0..width.len() {
            for (entry, &w) in self.curvature.col_as_slice_mut(j)[j..]
                .iter_mut()
                .zip(&width[j..])
            {
                *entry *= w * width[j];
            }
        }
    }

    /// The lower triangle, in units of the prior's widths.
    pub fn curvature(&mut self, walker: &Walker) -> Mat<f64> {
        self.linearise(walker);
        let size = self.curvature.nrows();
        Mat::from_fn(size, size, |i, j| self.curvature[(i, j)].into())
    }

    fn factorise(&mut self, walker: &Walker, damping: f64) -> bool {
        for j in 0..self.factor.ncols() {
            let column = &mut self.factor.col_as_slice_mut(j)[j..];
            column.copy_from_slice(&self.curvature.col_as_slice(j)[j..]);
            column[0] += T::of(walker.prior.firmness(j) + damping);
        }
        self.damping = damping;
        self.active.iter_mut().for_each(Active::forget_factor);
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

    /// Rounding can leave a very stiff matrix with eigenvalues below -1.
    fn factorise_undamped(&mut self, walker: &Walker) -> bool {
        let stiffest = self.stiffest();
        (self.factorise(walker, 0.0))
            || (-15..-3).any(|k| self.factorise(walker, 10_f64.powi(k) * stiffest))
    }

    /// The Laplace approximation about the walker's place. Its anchor is the prior's mean.
    pub fn occam(&mut self, walker: &Walker) -> Occam {
        let (here, size) = (self.trial(walker), self.factor.nrows());
        self.linearise(walker);
        if !self.factorise_undamped(walker) {
            return Occam {
                determined: size as f64,
                log_determinant: f64::INFINITY,
                least_loss: here.loss,
            };
        }
        let gain = self.step(walker, &vec![0.0; size], &here, &mut vec![0.0; size]);
        let mut inverse = Mat::zeros(size, size);
        invert_lower_triangular(inverse.as_mut(), self.factor.as_ref(), Par::Seq);
        let kept = |p: usize| {
            (walker.prior.firmness(p) + self.damping) * inverse.col(p).squared_norm_l2().into()
        };
        let diagonal = (0..size).map(|p| Into::<f64>::into(self.factor[(p, p)]));
        let bounded = self
            .active
            .as_mut()
            .map(|a| a.log_determinant(self.factor.as_ref()));
        Occam {
            determined: (0..size).map(|p| 1.0 - kept(p)).sum(),
            log_determinant: diagonal.map(|d| 2.0 * d.ln()).sum::<f64>() + bounded.unwrap_or(0.0),
            least_loss: here.loss - gain,
        }
    }

    fn stiffest(&self) -> f64 {
        let diagonal = self.curvature.diagonal().column_vector();
        diagonal
            .iter()
            .fold(0.0, |largest, &c| f64::max(largest, c.into()))
    }

    /// Turns a gradient into the step against it. Returns the step's squared length under the
    /// damped curvature, and the constraints' expected values.
    fn solve(&mut self, vector: &mut [f64], bounded: &[f64], give: f64) -> (f64, Vec<f64>) {
        let mut step = Col::from_fn(vector.len(), |p| T::of(vector[p]));
        self.factor
            .solve_lower_triangular_in_place(step.as_mat_mut());
        (0..vector.len()).for_each(|p| vector[p] = step[p].into());
        let mut expected = Vec::new();
        if let Some(active) = &mut self.active {
            expected = active.steer(bounded, vector, self.factor.as_ref(), give);
            (0..vector.len()).for_each(|p| step[p] = T::of(vector[p]));
        }
        let length = dot(vector, vector);
        self.factor
            .transpose()
            .solve_upper_triangular_in_place(step.as_mat_mut());
        (0..vector.len()).for_each(|p| vector[p] = step[p].into());
        (length, expected)
    }

    /// Sets `to` a Newton step beyond `from`, with the Jacobian at the walker's own place and the
    /// damping centred `drift` away from it. For a step from that place, returns the gain that the
    /// quadratic model expects.
    fn step(&mut self, walker: &Walker, drift: &[f64], from: &Trial<S, T>, to: &mut [f64]) -> f64 {
        let mut gradient = vec![0.0; to.len()];
        self.objective
            .pull_back(&mut self.state, &from.weighted, &mut gradient);
        for p in 0..to.len() {
            gradient[p] =
                gradient[p] * walker.prior.width[p] + walker.prior.firmness(p) * from.moved[p];
            to[p] = gradient[p] + self.damping * (from.moved[p] - walker.moved[p] - drift[p]);
        }
        let (length, expected) = self.solve(to, &from.bounded, 1.0);
        let gain = 2.0 * dot(&gradient, to) - length + self.damping * dot(to, to);
        (0..to.len()).for_each(|p| to[p] = from.moved[p] - to[p]);
        gain + self.missed(&from.bounded) - self.missed(&expected)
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
        let points = self.objective.metric().slots().len() as f64;
        while losses.len() <= stop.steps {
            self.linearise(walker);
            let mut damping = walker.damping.unwrap_or_else(|| 1e-3 * self.stiffest());
            walker.steps += 1;
            for refusals in 0.. {
                control.check()?;
                if self.factorise(walker, damping) {
                    let expected = self.propose(walker, &drift, &current, &mut best, &mut spare);
                    let gain = current.loss - best.loss;
                    let foretold = (gain - expected).abs() <= STALE * expected + 1e-3 * stop.gain;
                    if walker.borrowed.take_if(|_| !foretold).is_some() && gain <= 0.0 {
                        self.linearise(walker);
                        continue;
                    }
                    if gain > 0.0 {
                        let factor = damping_factor(gain, expected);
                        falling = if factor < 1.0 && refusals == 0 {
                            falling + 1
                        } else {
                            0
                        };
                        // A step that gains far less than it should says nothing of the minimum.
                        let floor = if factor > 1.0 && expected > stop.gain {
                            LEAST_DAMPING
                        } else {
                            0.0
                        };
                        damping = (damping * factor).max(floor);
                        break;
                    }
                    // A negative expectation means that the active set has not settled.
                    if (refusals > 0 || damping == 0.0) && expected.abs() < 1e-3 * stop.gain {
                        return Ok(true);
                    }
                }
                if refusals == REFUSALS {
                    return Ok(false);
                }
                drift.fill(0.0);
                damping = f64::from(2 + refusals) * damping + LEAST_DAMPING;
            }
            std::mem::swap(&mut current, &mut best);
            for p in 0..drift.len() {
                drift[p] = MOMENTUM * (current.moved[p] - walker.moved[p]);
            }
            walker.moved.copy_from_slice(&current.moved);
            walker.damping = Some(damping);
            losses.push(current.loss);
            // Undamped steps converge so fast that one small gain is the last.
            let window = if damping == 0.0 { 1 } else { stop.window };
            let earlier = losses
                .len()
                .checked_sub(window + 1)
                .map(|step| losses[step]);
            let held_back = falling > stop.window && damping > 0.3;
            // Where the model cannot describe the data, no one needs the last units of chi2.
            let enough = stop.gain * (0.1 * current.loss / points).max(1.0);
            if earlier.is_some_and(|loss| loss - current.loss < enough) && !held_back {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Meets the constraints by the moves that cost the least. Returns the misses that remain.
    pub fn project(&mut self, walker: &mut Walker) -> Vec<f64> {
        let (mut moved, mut kept, mut least) = (walker.moved.clone(), Vec::new(), f64::INFINITY);
        for _ in 0..PROJECTIONS {
            let Some(active) = &mut self.active else {
                break;
            };
            let weights = walker.weights(&moved);
            let values = active.values(&weights);
            let misses = active.bounds.misses(&values);
            let size = dot(&misses, &misses).sqrt();
            if size < least || kept.is_empty() {
                (least, kept) = (size, misses);
                walker.moved.copy_from_slice(&moved);
            }
            if size <= EXACT || size > 100.0 * least || size.is_nan() {
                break;
            }
            active.linearise(&weights, &walker.prior.width);
            let mut step = vec![0.0; moved.len()];
            self.solve(&mut step, &values, 1e-8);
            (0..step.len()).for_each(|p| moved[p] -= step[p]);
        }
        kept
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
