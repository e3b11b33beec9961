//! Minimisation by limited-memory BFGS, over the entries of a matrix.

use crate::{Control, Result};
use faer::{Col, Mat, Scale};
use std::collections::VecDeque;

const MEMORY: usize = 12;
const SUFFICIENT_DECREASE: f64 = 1e-4;
const BACKTRACKS: usize = 12;

/// A step, the change of the gradient along it, and their scalar product.
type Pair = (Col<f64>, Col<f64>, f64);

fn dot(a: &Col<f64>, b: &Col<f64>) -> f64 {
    a.transpose() * b
}

fn descent(gradient: &Col<f64>, history: &VecDeque<Pair>) -> Col<f64> {
    let mut direction = -gradient;
    let mut shares = Vec::new();
    for (step, change, curvature) in history.iter().rev() {
        let share = dot(step, &direction) / curvature;
        direction -= change * Scale(share);
        shares.push(share);
    }
    direction *= Scale(match history.back() {
        Some((_, change, curvature)) => curvature / dot(change, change),
        None => 0.01 / gradient.norm_l2().max(f64::MIN_POSITIVE),
    });
    for ((step, change, curvature), share) in history.iter().zip(shares.iter().rev()) {
        let correction = share - dot(change, &direction) / curvature;
        direction += step * Scale(correction);
    }
    direction
}

/// Lowers `loss`, which gives a value and its gradient, for `steps` steps or until it stalls.
pub fn minimise(
    start: &Mat<f64>,
    steps: usize,
    loss: impl Fn(&Mat<f64>) -> (f64, Mat<f64>),
    control: &Control,
) -> Result<Mat<f64>> {
    let (rows, columns) = start.shape();
    let fold = |flat: &Col<f64>| Mat::from_fn(rows, columns, |i, j| flat[j * rows + i]);
    let flatten = |matrix: &Mat<f64>| {
        Col::from_iter((0..columns).flat_map(|j| matrix.col_as_slice(j)).copied())
    };
    let evaluate = |at: &Col<f64>| {
        control.check()?;
        let (value, gradient) = loss(&fold(at));
        Ok((value, flatten(&gradient)))
    };
    let mut place = flatten(start);
    let (mut value, mut gradient) = evaluate(&place)?;
    let mut history = VecDeque::new();
    'steps: for _ in 0..steps {
        let mut step = descent(&gradient, &history);
        for _ in 0..BACKTRACKS {
            let trial = &place + &step;
            let (new_value, new_gradient) = evaluate(&trial)?;
            if new_value < value + SUFFICIENT_DECREASE * dot(&gradient, &step) {
                let change = &new_gradient - &gradient;
                let curvature = dot(&step, &change);
                if curvature > 0.0 {
                    history.push_back((step, change, curvature));
                }
                if history.len() > MEMORY {
                    history.pop_front();
                }
                (place, value, gradient) = (trial, new_value, new_gradient);
                continue 'steps;
            }
            step *= Scale(0.3);
        }
        if history.is_empty() {
            break;
        }
        history.clear();
    }
    Ok(fold(&place))
}
